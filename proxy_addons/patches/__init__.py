"""Every override of a mitmproxy internal, for behavior that no hook can change.

tests/proxy_addons/test_patches.py fails when the upstream code under a patch changes.
"""
