"""The sandbox: Chromium in an isolated network namespace, and the attestation of that isolation."""
