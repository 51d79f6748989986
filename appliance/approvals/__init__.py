"""Pending approvals, approver presence and the approval webhook."""
