"""Protects the isolated script from DOM clobbering, by renaming the DOM properties that it accesses.

With `<input name="children">`, `form.children` is that input in every world, and no own or inherited property
can take precedence. So the bundler rewrites each `.children` to `.children$`, which `dom/property_aliases.js`
defines for every object. Destructuring is not rewritten, and a computed access only if its key is a
string literal that names a sibling.
"""

import re

PROPERTY_NAMES = """
    addEventListener append appendChild assignedSlot attributes baseURI blur checkVisibility
    childElementCount childNodes children classList className click clientHeight clientLeft clientTop
    clientWidth closest compareDocumentPosition computedStyleMap contains contentEditable currentCSSZoom
    dataset dir dispatchEvent editContext firstChild firstElementChild focus getAnimations getAttribute
    getAttributeNames getAttributeNode getBoundingClientRect getClientRects getElementsByTagName
    getRootNode hasAttribute hasAttributes hasChildNodes hidden id inert innerHTML innerText isConnected
    isContentEditable lang lastChild lastElementChild localName matches nextElementSibling nextSibling
    nodeName nodeType nodeValue normalize offsetHeight offsetLeft offsetParent offsetTop offsetWidth outerHTML
    ownerDocument parentElement parentNode popover previousElementSibling previousSibling pseudo
    querySelector querySelectorAll remove removeAttribute removeEventListener replaceChildren role
    scrollBy scrollHeight scrollIntoView scrollLeft scrollTo scrollTop scrollWidth setAttribute setHTML
    shadowRoot slot style tabIndex tagName textContent title translate
""".split()  # noqa: SIM905
"""The properties that a form inherits from `HTMLElement`. A test checks that each one in use is listed."""
PROPERTY_ACCESS = re.compile(rf"(?<!\.)(?<!super)\.({'|'.join(PROPERTY_NAMES)}|aria[A-Z]\w+)(?![\w$])")
_SIBLING_KEY = re.compile(r'"((?:next|previous)(?:Element)?Sibling)"')


def rename_properties(source: str) -> tuple[str, list[str]]:
    """Returns the rewritten `source`, and the names for which it needs an alias."""
    names = sorted({*PROPERTY_ACCESS.findall(source), *_SIBLING_KEY.findall(source)})
    return _SIBLING_KEY.sub(r'"\1$"', PROPERTY_ACCESS.sub(r".\1$", source)), names
