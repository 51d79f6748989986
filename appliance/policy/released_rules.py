"""Recognizes the built-in rule files of earlier releases, which `policy init` copied into users' bundles.

Like the current built-in files, they do not read `input.cause` and have no escapes in names, so start-up
does not run `opa parse` on them. The digests are those of the bundles in `tests/stored`.
"""

import hashlib

SHA256_DIGESTS = frozenset(
    {
        "834e1dcaceeb408399fe449e3d2f4738286f1c8a348aabd29bd2648b2e7744cc",  # action/action.rego
        "99637887925f4504b8f9c6b3f6cc17cdd3a3c2d699a64adae3de69874e07676c",  # decision/decision.rego
        "c72c9b093b6d428d05df2348dffe3907afb2eec6ee605fb78aebf4d3228622a3",  # download/download.rego
        "7cfd006f8de7717a406eb022100f0a58669e5759dd0cefe577c9eaa1a9590ded",  # request/denied.rego
        "e2fa0bc7f6f118b4367ec5bd9661e6107bd9f09bce3e010b3cf3339a55d7409c",  # request/labels.rego
        "58edd89475f23f7017a8cab67bb2cf476e12a8ecb406fa978dbdaf88fa0f92aa",  # request/paths.rego
        "0c0a29b595d6e5b7259c3ab1817a27431c927cb6ad8f03d6fd14a52280b60bee",  # request/private.rego
        "491e3d832cfa756ceef4b9f585f523c30ad47abf93dd8a7cb44dbaea8abdb2a3",  # request/request.rego
        "057b0aa0c8ef0fe1c389cf88db1bc8824ad4dce6ae9fcdc3df503e7e9fe12d8d",  # request/resources.rego
        "8fbee399b567c348cf3e85c65acb5a91963382d62796eebd9afa3cd1e6861a1f",  # request/signin.rego
        "a176e183dafbbdb8eac654e32788ad9a6695281a9804fe5fb7fedebc844223cd",  # request/tunnels.rego
        "c09616a2761d6f5050909e4718f997d3cad399b29dd6a38ddb4ef6ea3cd227bd",  # request/workers.rego
        "0ddcba9eeb26a27cde6cbdbdb850a183e1b387247fe531f803c74177b08a004b",  # request/writes.rego
        "fca6421acd81ef9577a8552796f6f4303e223ca276e3b3e6bbbba8a5ac106e96",  # sites/labels.rego
        "2bb36163bf3fa1252afd00df3a6b0d4b3f413f16ee03f5587cb7fc7018972ddb",  # sites/sites.rego
        "076b5b6739f99d29a99a227d32f6b3233bb4dac878c1f6b69bec40af0941a0fd",  # upload/upload.rego
    }
)


def is_released_rule_file(text: str) -> bool:
    return hashlib.sha256(text.encode()).hexdigest() in SHA256_DIGESTS
