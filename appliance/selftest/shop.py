"""A shop with a two-step order form, and the actions that place an order."""

from html import escape
from typing import Any

from appliance.selftest.listener import RecordingListener, Request

ORDER = {"item": "beaker", "quantity": "2", "lab": "Lab 7", "street": "1 Example Street", "gift": "on"}
STEPS: list[dict[str, Any]] = [
    {"action": "select", "target": {"label": "Item"}, "values": ["Beaker, 250 ml"]},
    {"action": "fill", "target": {"label": "Quantity"}, "text": ORDER["quantity"]},
    {"action": "click", "target": {"role": "button", "name": "Continue"}},
    {"action": "fill", "target": {"label": "Deliver to"}, "text": ORDER["lab"]},
    {"action": "fill", "target": {"label": "Street"}, "text": ORDER["street"]},
    {"action": "check", "target": {"label": "Wrap as a gift"}},
    {"action": "click", "target": {"role": "button", "name": "Place order"}},
]

_ITEM_PAGE = """<!doctype html><title>Glassware shop</title><h1>Glassware shop</h1>
<form method="post" action="/delivery">
  <label>Item <select name="item">
    <option value="flask">Flask, 500 ml</option><option value="beaker">Beaker, 250 ml</option>
  </select></label>
  <label>Quantity <input name="quantity" type="number" value="1"></label>
  <button>Continue</button>
</form>"""
_DELIVERY_PAGE = """<!doctype html><title>Delivery</title><h1>Delivery</h1>
<form method="post" action="/order">{}
  <label>Deliver to <input name="lab" required></label>
  <label>Street <input name="street" required></label>
  <label><input type="checkbox" name="gift"> Wrap as a gift</label>
  <button>Place order</button>
</form>"""


def add_routes(site: RecordingListener) -> None:
    def render_delivery(request: Request) -> str:
        hidden_inputs = (
            f'<input type="hidden" name="{escape(name)}" value="{escape(value)}">'
            for name, value in request.form.items()
        )
        return _DELIVERY_PAGE.format("".join(hidden_inputs))

    site.routes |= {
        "/": _ITEM_PAGE,
        "/delivery": render_delivery,
        "/order": "<title>Thank you</title><h1>Order placed</h1>",
    }


def list_orders(site: RecordingListener) -> list[dict[str, str]]:
    return [request.form for request in site.requests if request.path == "/order"]
