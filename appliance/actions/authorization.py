"""Authorizes an action or its files, taking into account what an approver has already approved."""

from collections.abc import Sequence

from appliance.actions.context import ActionContext, ApprovedSubjects
from appliance.approvals.details import ApprovalDetails
from appliance.core import urls
from appliance.core.errors import DeniedError
from appliance.policy import models

type Subject = models.Action | models.File


class ApprovalRequiredError(DeniedError):
    """The decision is `ask`. The action has had no effect yet."""

    def __init__(self, details: ApprovalDetails, subjects: ApprovedSubjects) -> None:
        super().__init__(details.decision.format_message(), rule=details.decision.rule)
        self.details = details
        self.subjects = subjects


async def authorize_action(context: ActionContext, action: models.Action) -> None:
    """Raises unless `action` is allowed. Then sends it to the proxy as the cause of the next requests."""
    if action.element and (redactor := context.run.credentials.build_redactor()):
        element = action.element.model_copy(update={"name": redactor.redact_text(action.element.name)})
        action = action.model_copy(update={"element": element})
    decision = await authorize(context, models.ActionInput, action.name, [action])
    context.leaves_labels = decision.leaves_labels
    destination_key = context.destination and urls.compute_request_key(context.destination)
    await context.run.authorizer.send_cause(action, decision.label, destination_key)


async def authorize_related_element(
    context: ActionContext, action_name: str, related_context: ActionContext
) -> None:
    """Authorizes input to a second element of the action, such as a drop target or an option."""
    action = models.Action(
        name=action_name,
        effect="input",
        page=context.tab.origin,
        element=related_context.element.policy_element,
        position=related_context.position,
    )
    await authorize_action(context, action)


async def authorize(
    context: ActionContext,
    input_type: type[models.PolicyInput],
    action_name: str,
    subjects: Sequence[Subject],
) -> models.Decision:
    """Raises unless each of `subjects` is allowed, or was approved for the same document and element."""
    node = context.resolved and context.resolved.node
    location = context.document, context.destination, node and (node.id, node.signature)
    url = urls.strip_userinfo(context.destination or context.tab.page.url)
    if any(approved_location != location for _, approved_location in context.approved):
        raise DeniedError(
            "the action was approved, but the page or its element is no longer the one that the approver saw,"
            " so nothing was done.",
            "Repeat the action to request approval again.",
            rule="approval-abandoned",
        )
    field_name = "action" if input_type is models.ActionInput else "file"
    unapproved: list[tuple[Subject, models.Decision]] = []
    for subject in subjects:
        decision = await context.run.authorizer.evaluate(input_type, **{field_name: subject})
        if decision.decision == "deny":
            context.run.timeline.add_denial(f"{action_name} {url.partition('?')[0]}", decision)
            raise DeniedError(decision.format_message(), rule=decision.rule)
        if not decision.is_allowed and (subject, location) not in context.approved:
            unapproved.append((subject, decision))
    if not unapproved:
        return decision
    files = [subject for subject, _ in unapproved if isinstance(subject, models.File)]
    fields = [(key, str(value)) for file in files for key, value in file if value is not None]
    if decision.leaves_labels:
        # The decision's reason may be that of another rule.
        fields.append(("labels", "this URL is outside the token's labels, and may contain what it has read"))
    details = ApprovalDetails(
        kind=("upload" if input_type is models.UploadInput else "download") if files else "action",
        method=action_name,
        url=url,
        origin=files[0].origin if files else urls.parse_origin(url),
        fields=fields,
        cause=models.Cause(action=action_name, element=context.resolved and context.resolved.policy_element),
        decision=unapproved[0][1],
    )
    raise ApprovalRequiredError(details, tuple((subject, location) for subject, _ in unapproved))
