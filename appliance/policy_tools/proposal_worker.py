"""The process in which the operator API computes a proposal. It reads a `ProposalRequest` from stdin."""

import asyncio
import sys

from appliance.config.settings import Settings
from appliance.control.control_socket import ControlResponse
from appliance.core.errors import FumehoodError
from appliance.policy.proposal_request import ProposalRequest
from appliance.policy_tools import proposer


def main() -> None:
    request = ProposalRequest.model_validate_json(sys.stdin.buffer.read())
    settings = Settings().model_copy(update=dict(request.settings))
    try:
        proposal = asyncio.run(proposer.propose_edits(settings, request.audit_id, request.with_replay))
        response = ControlResponse(result=proposal.model_dump(mode="json"))
    except FumehoodError as error:
        response = ControlResponse(code=error.code, message=error.message)
    sys.stdout.buffer.write(response.model_dump_json().encode())


if __name__ == "__main__":
    main()
