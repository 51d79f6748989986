"""Scripted solutions. They use only snapshots, refs and page text: no selectors or scripts."""

import json
import re
from dataclasses import dataclass
from datetime import datetime

SOLUTIONS = {}
LINE_PATTERN = re.compile(r'( *)- ([\w/]+)(?: ("(?:[^"\\]|\\.)*"))?((?: \[[^\]]*\])*):? ?(.*)')


@dataclass
class SnapshotLine:
    depth: int
    role: str
    name: str
    states: str
    text: str

    @property
    def label(self):
        return self.name or self.text

    @property
    def ref(self):
        found = re.search(r"ref=(e\d+)", self.states)
        return found and {"ref": found[1]}


class Task:
    def __init__(self, agent):
        self.agent = agent
        self.refresh_snapshot()
        self.instruction = self.lines[0].label
        self.quoted_strings = re.findall(r'"(.*?)"', self.instruction)

    def refresh_snapshot(self):
        def unquote_text(text):
            return json.loads(text) if text.startswith('"') else text

        parts = (LINE_PATTERN.fullmatch(line).groups("") for line in self.agent.snapshot().tree.splitlines())
        self.lines = [
            SnapshotLine(len(indent), role, unquote_text(name), states, unquote_text(text))
            for indent, role, name, states, text in parts
        ]

    def match_instruction(self, pattern):
        return re.search(pattern, self.instruction).groups()

    def find_lines(self, role=None, label=None):
        return [
            line
            for line in self.lines[1:]
            if role in (None, line.role) and label in (None, line.label) and (line.ref or role)
        ]

    def find_line_after(self, label, predicate=lambda line: line.ref):
        start = next(
            line_index
            for line_index, line in enumerate(self.lines)
            if line_index and line.label.rstrip(":") == label
        )
        return next(filter(predicate, self.lines[start + 1 :]))

    def find_line_before(self, label):
        return next(
            self.lines[line_index - 1] for line_index, line in enumerate(self.lines) if line.label == label
        )

    def perform_action(self, action, line, **fields):
        self.agent.act(
            action, (line.ref or {"text": line.label}) if isinstance(line, SnapshotLine) else line, **fields
        )
        self.refresh_snapshot()

    def click(self, label, role=None):
        self.perform_action("click", self.find_lines(role, label)[0])

    def submit_answer(self, text, box=-1):
        self.perform_action("fill", self.find_lines("textbox")[box], text=str(text))
        self.click("Submit", "button")


def register_solution(*names):
    return lambda solution: SOLUTIONS.update(dict.fromkeys(names, solution))


@register_solution("click-test")
def _(task):
    task.perform_action("click", task.find_lines("button")[0])


@register_solution("click-test-2", "click-test-transfer", "click-button-sequence")
def _(task):
    for name in re.findall(r"ONE|TWO", task.instruction):
        task.click(name)


@register_solution("click-button", "unicode-test", "click-link")
def _(task):
    task.click(task.quoted_strings[0])


@register_solution("click-dialog", "click-dialog-2")
def _(task):
    task.click({"x": "Close"}.get(task.quoted_strings[0], task.quoted_strings[0]), "button")


@register_solution("click-checkboxes", "click-checkboxes-large", "click-checkboxes-transfer", "click-option")
def _(task):
    for name in task.match_instruction(r"Select (.*) and click")[0].split(", "):
        if name != "nothing":
            task.perform_action("check", task.find_lines(None, name)[0])
    task.click("Submit")


@register_solution("choose-list", "click-scroll-list")
def _(task):
    expected = task.match_instruction(r"Select (.*) from the")[0]
    task.perform_action(
        "select",
        (task.find_lines("combobox") or task.find_lines("listbox"))[0],
        values=[line.name for line in task.find_lines("option") if f", {line.name}, " in f", {expected}, "],
    )
    task.click("Submit", "button")


@register_solution("click-tab")
def _(task):
    task.click(task.match_instruction(r"(Tab #\d)")[0], "tab")


@register_solution(
    "click-tab-2",
    "click-tab-2-easy",
    "click-tab-2-medium",
    "click-tab-2-hard",
    "click-collapsible-2",
    "click-collapsible-2-nodelay",
)
def _(task):
    for tab in task.find_lines("tab"):
        if not task.find_lines(None, task.quoted_strings[0]):
            task.perform_action("click", tab)
    if not task.find_lines(None, "START"):
        task.click(task.quoted_strings[0])


@register_solution("click-collapsible", "click-collapsible-nodelay")
def _(task):
    task.perform_action("click", task.find_lines("tab")[0])
    task.click("Submit", "button")


@register_solution("click-menu")
def _(task):
    *path, last = task.match_instruction(r"Select (.*)")[0].split(">")
    for name in path:
        task.perform_action("hover", task.find_lines("menuitem", name)[0])
    task.click(last, "menuitem")


@register_solution("buy-ticket")
def _(task):
    offers = [
        (line, task.lines[line_index - 1].label)
        for line_index, line in enumerate(task.lines)
        if line.role == "button"
    ]
    get_duration = lambda offer: [int(part) for part in re.findall(r"\d+", offer[1])]  # noqa: E731
    get_price = lambda offer: int(offer[0].name.partition("$")[2])  # noqa: E731
    choose = max if re.search("longest|most", task.instruction) else min
    task.perform_action(
        "click", choose(offers, key=get_duration if "duration" in task.instruction else get_price)[0]
    )


@register_solution("choose-date", "choose-date-easy", "choose-date-medium", "choose-date-nodelay")
def _(task):
    expected = datetime.strptime(task.match_instruction(r"([\d/]{10})")[0], "%m/%d/%Y")
    task.perform_action("click", task.find_lines("textbox")[0])
    for _ in range(12 - expected.month):
        task.click("Prev")
    task.click(str(expected.day), "link")
    task.click("Submit")


@register_solution("enter-text", "enter-text-dynamic")
def _(task):
    task.submit_answer(task.quoted_strings[0])


@register_solution("enter-text-2")
def _(task):
    task.submit_answer(
        task.quoted_strings[0].upper() if "upper" in task.instruction else task.quoted_strings[0].lower()
    )


@register_solution("enter-date")
def _(task):
    task.submit_answer(datetime.strptime(task.match_instruction(r"([\d/]{10})")[0], "%m/%d/%Y").date())


@register_solution("enter-time")
def _(task):
    task.submit_answer(f"{datetime.strptime(task.match_instruction(r'Enter (.*?M)')[0], '%I:%M %p'):%H:%M}")


@register_solution("enter-password")
def _(task):
    task.perform_action("fill", task.find_lines("textbox")[0], text=task.quoted_strings[0])
    task.submit_answer(task.quoted_strings[0])


@register_solution("login-user")
def _(task):
    for box, text in zip(task.find_lines("textbox"), task.quoted_strings, strict=True):
        task.perform_action("fill", box, text=text)
    task.click("Login")


@register_solution("copy-paste", "copy-paste-2")
def _(task):
    ordinal = re.search(r"(\d)\w\w text area", task.instruction)
    source = [box for box in task.find_lines("textbox") if box.text][int(ordinal[1]) - 1 if ordinal else 0]
    task.submit_answer(
        source.text,
        next(line_index for line_index, box in enumerate(task.find_lines("textbox")) if not box.text),
    )


@register_solution("focus-text", "focus-text-2")
def _(task):
    task.perform_action(
        "click", task.find_lines("textbox")[int((re.findall(r"\d", task.instruction) or [1])[0]) - 1]
    )


@register_solution("find-word")
def _(task):
    words, number = task.find_lines("paragraph")[0].text.split(), re.search(r"\d+", task.instruction)
    task.submit_answer(
        re.sub(r"\W", "", words[int(number[0]) - 1 if number else -1 if "last" in task.instruction else 0])
    )


@register_solution("scroll-text")
def _(task):
    task.submit_answer(
        re.sub(r"\W", "", task.find_lines("textbox")[0].text.split()[-1 if "last" in task.instruction else 0])
    )


@register_solution("scroll-text-2")
def _(task):
    task.perform_action(
        "scroll",
        task.find_lines("textbox")[0],
        direction="down" if "bottom" in task.instruction else "up",
        amount=9999,
    )
    task.click("Submit")


@register_solution("form-sequence-2")
def _(task):
    radio, box = task.match_instruction(r"the (\d)\w\w radio.* the (\d)\w\w textbox")
    task.perform_action("check", task.find_lines("radio")[int(radio) - 1])
    task.submit_answer(task.quoted_strings[0], int(box) - 1)


@register_solution("form-sequence-3")
def _(task):
    task.perform_action("click", task.find_lines()[0])
    task.click(task.match_instruction(r"Choose (.*) from")[0])
    task.click(task.quoted_strings[0])


@register_solution("read-table")
def _(task):
    task.submit_answer(
        task.find_line_after(task.match_instruction(r"value of (.*) into")[0], lambda line: line.label).label
    )


@register_solution("read-table-2")
def _(task):
    for label, box in [
        (task.lines[line_index - 1].label.rstrip(":"), line)
        for line_index, line in enumerate(task.lines)
        if line.role == "textbox"
    ]:
        task.perform_action("fill", box, text=task.find_line_after(label, lambda line: line.label).label)
    task.click("Submit")


@register_solution("multi-orderings")
def _(task):
    for label, text in zip(
        ("Genre", "Director", "Year"),
        task.match_instruction(r"for (.*) movies directed by (.*) from year (\d+)"),
        strict=True,
    ):
        task.perform_action("fill", task.find_line_after(label), text=text)
    task.click("Submit")


@register_solution("simple-arithmetic")
def _(task):
    a, sign, b, _ = task.lines[1].label.split()
    task.submit_answer({"+": int(a) + int(b), "-": int(a) - int(b), "x": int(a) * int(b)}[sign])


@register_solution("simple-algebra")
def _(task):
    a, sign, b, _, total = task.lines[1].label.split()
    value = lambda word, x: x if word == "x" else int(word)  # noqa: E731
    task.submit_answer(
        next(x for x in range(-200, 200) if value(a, x) + int(f"{sign}1") * value(b, x) == int(total))
    )


@register_solution("text-transform")
def _(task):
    task.submit_answer(task.lines[1].label.replace(" ", ""))


@register_solution("odd-or-even")
def _(task):
    for line_index, line in list(enumerate(lines := task.lines)):
        if line.name == "Odd":
            task.perform_action(
                "click", line if int(lines[line_index + 1].label) % 2 else lines[line_index + 2]
            )
    task.click("Submit")


@register_solution("guess-number")
def _(task):
    for guess in range(10):
        task.perform_action("fill", task.find_lines("spinbutton")[0], text=str(guess))
        task.click("Submit")
        if "higher" not in task.lines[1].label:
            break


@register_solution("find-greatest")
def _(task):
    cards, numbers = task.find_lines("generic"), []
    for index in range(len(cards)):
        task.perform_action("click", task.find_lines("generic")[index])
        numbers.append(int(task.find_lines("generic")[index].text))
    task.perform_action("click", task.find_lines("generic")[numbers.index(max(numbers))])
    task.click("Submit")


@register_solution("use-spinner")
def _(task):
    expected = int(task.match_instruction(r"Select (-?\d+)")[0])
    for _ in range(abs(expected)):
        task.perform_action("click", task.find_lines("button")[expected < 0])
    task.click("Submit")


@register_solution("use-slider")
def _(task):
    expected = int(task.match_instruction(r"Select (-?\d+)")[0])
    task.perform_action("click", task.find_lines("generic")[-1])
    steps = expected - int(task.find_lines("text")[0].label)
    for _ in range(abs(steps)):
        task.agent.act("press", key="ArrowUp" if steps > 0 else "ArrowDown")
    task.click("Submit")


@register_solution("use-autocomplete", "use-autocomplete-nodelay")
def _(task):
    task.perform_action("type", task.find_lines("textbox")[0], text=task.quoted_strings[0])
    end = task.quoted_strings[1] if task.quoted_strings[1:] else ""
    task.perform_action(
        "click",
        next(
            line
            for line in task.find_lines()[2:]
            if line.label.startswith(task.quoted_strings[0]) and line.label.endswith(end)
        ),
    )
    task.click("Submit")


@register_solution("search-engine")
def _(task):
    position = int(task.match_instruction(r"the (\d)\w\w search result")[0]) - 1
    task.perform_action("fill", task.find_lines("textbox")[0], text=task.quoted_strings[0])
    task.click("Search", "button")
    if position >= 3:
        task.click(str(position // 3 + 1), "link")
    task.perform_action("click", task.find_lines("link")[position % 3])


@register_solution("phone-book")
def _(task):
    name, field_name = task.match_instruction(r"Find (.+) in the .* (phone|email|address)")
    while not task.find_lines("heading", name):
        task.click(">", "link")
    task.perform_action("click", task.find_line_after(field_name.capitalize()))


@register_solution("navigate-tree")
def _(task):
    opened = set()
    while not task.find_lines(None, task.quoted_strings[0]):
        tree_node = next(
            line
            for line in task.find_lines("generic")
            if "expandable-hitarea" in line.states and str(line.ref) not in opened
        )
        opened.add(str(tree_node.ref))
        task.perform_action("click", tree_node)
    task.click(task.quoted_strings[0])


@register_solution("email-inbox-delete", "email-inbox-important")
def _(task):
    icon = "trash" if "trash" in task.instruction else "star"
    task.perform_action(
        "click",
        task.find_line_after(task.match_instruction(r"email by (\w+)")[0], lambda line: icon in line.states),
    )


@register_solution("email-inbox-forward", "email-inbox-reply")
def _(task):
    task.perform_action("click", task.find_line_before(task.match_instruction(r"email by (\w+)")[0]))
    forward = "forward" in task.instruction.split('"')[0]
    task.perform_action("click", {"text": "Forward" if forward else "Reply", "exact": True})
    task.perform_action(
        "fill",
        task.find_lines("textbox")[0],
        text=task.match_instruction(r"to (\w+)\.$")[0] if forward else task.quoted_strings[0],
    )
    task.perform_action("click", next(line for line in task.find_lines() if "send" in line.states))


@register_solution("drag-box")
def _(task):
    task.perform_action("drag", task.find_lines(None, "s")[0], to=task.find_lines(None, "L")[0].ref)
    task.click("Submit")


@register_solution("drag-sort-numbers")
def _(task):
    for position in range(3):
        items = task.find_lines("listitem")
        smallest = min(items[position:], key=lambda line: int(line.label))
        if smallest is not items[position]:
            task.perform_action("drag", smallest, to=items[position].ref)
    task.click("Submit")
