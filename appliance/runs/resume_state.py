"""Whether a run that has checkpoints must be verified by its host before it takes input."""

from appliance.runs.checkpoints import CheckpointStore
from appliance.runs.identity import RunIdentity


class ResumeState:
    def __init__(self, checkpoints: CheckpointStore, identity: RunIdentity) -> None:
        self.is_unverified = False
        self.has_navigated = False
        """Whether a page has been loaded since the run became unverified."""
        self._checkpoints = checkpoints
        self._identity = identity

    def mark_interrupted(self) -> None:
        """Call it when the host cannot know how far the run has progressed."""
        if self._checkpoints.list_for_run(self._identity.token, self._identity.run_id):
            self.is_unverified, self.has_navigated = True, False

    def mark_verified(self) -> None:
        self.is_unverified = False
