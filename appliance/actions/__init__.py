"""The actions of `browser_act`. Each is one class that declares its fields, its effect and its handler."""

from appliance.actions import emulation, files, keyboard, mouse, navigation, observation, printing, selection
from appliance.actions.base import Action

ACTIONS: dict[str, type[Action]] = {
    member.name: member
    for module in (navigation, mouse, keyboard, selection, observation, files, printing, emulation)
    for member in vars(module).values()
    if isinstance(member, type) and issubclass(member, Action) and "name" in vars(member)
}
