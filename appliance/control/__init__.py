"""The control socket, through which an operator's commands reach each running gateway."""
