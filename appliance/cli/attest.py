"""`fumehood attest`, with `key` and `verify`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from appliance.cli import common
from appliance.core.files import read_text
from appliance.core.text import escape_line

app = typer.Typer(rich_markup_mode=None)
NonceOption = Annotated[str | None, typer.Option(help="A value that the attestation must contain.")]


@app.callback(invoke_without_command=True)
def print_attestation(
    context: typer.Context,
    nonce: NonceOption = None,
    policy: common.PolicyOption = None,
    site: common.SitesOption = None,
    config: common.ConfigOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Print a signed attestation that the sandbox can reach the network only through the gateway."""
    context.obj = context.obj or config
    if not context.invoked_subcommand:
        signed = common.run_gateway_command(
            common.load_settings(context, config, policy, site), "attest", nonce=nonce
        )
        if as_json:
            common.print_json(signed)
        else:
            _print_fields(signed)


@app.command("key")
def print_public_key(
    context: typer.Context, config: common.ConfigOption = None, as_json: common.JsonOption = False
) -> None:
    """Print the public key that verifies this gateway's attestations."""
    from appliance.storage import keys

    public_key = keys.load_signing_key(common.load_settings(context, config)).public_key()
    pem = keys.encode_public_pem(public_key)
    if as_json:
        common.print_json({"keyId": keys.compute_key_id(public_key), "publicKey": pem})
    else:
        print(pem, end="")


@app.command("verify")
def verify_attestation(
    file: Path,
    key: Annotated[Path, typer.Option(metavar="FILE", help="The output of `fumehood attest key`.")],
    nonce: NonceOption = None,
    as_json: common.JsonOption = False,
) -> None:
    """Verify the output of `fumehood attest --json` offline."""
    from appliance.sandbox import attestation
    from appliance.storage import keys

    signed = attestation.verify_attestation(read_text(file, "attestation"), keys.read_public_key(key), nonce)
    if as_json:
        common.print_json({"valid": True, "attestation": signed})
    else:
        print(f"The signature is valid: key {signed['keyId']} signed this at {signed['time']}.")


def _print_fields(fields: dict[str, Any], indent: str = "") -> None:
    for name, value in fields.items():
        if isinstance(value, dict):
            print(f"{indent}{name}:")
            _print_fields(value, indent + "  ")
        elif name == "links":
            links = (
                f"{link['name']} {'up' if link['up'] else 'down'} {' '.join(link['addresses'])}"
                for link in value
            )
            print(f"{indent}{name}: {escape_line('; '.join(link.strip() for link in links))}")
        elif value is not None:
            text = str(value).lower() if isinstance(value, bool) else str(value)
            print(f"{indent}{name}: {escape_line(text)}")
