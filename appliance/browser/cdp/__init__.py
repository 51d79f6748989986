"""The CDP client, which shares Chromium's pipe with Playwright's driver."""
