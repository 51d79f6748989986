"""A Streamlit page that writes its widgets' values to the JSON file named by its first argument."""

import json
import sys
from datetime import date
from pathlib import Path

import pandas as pd
import streamlit as st

st.title("Order plan")
state = {
    "batch_size": st.slider("Batch size", 1, 100, 10),
    "delivery": st.date_input("Delivery", date(2027, 1, 15)),
    "supplier": st.selectbox("Supplier", [f"Supplier {number}" for number in range(1, 301)]),
    "tags": st.multiselect("Tags", ["fragile", "cold", "urgent"]),
}
parts = pd.DataFrame({"part": ["flask", "burette", "pipette"], "quantity": [17, 4, 250]})
edited_parts = st.data_editor(parts, hide_index=True)
state["parts"] = edited_parts.to_dict("records")
st.write(f"Total quantity: {edited_parts['quantity'].sum()}")
st.bar_chart(edited_parts, x="part", y="quantity")

output_path = Path(sys.argv[1])
output_path.with_suffix(".tmp").write_text(json.dumps(state, default=str))
output_path.with_suffix(".tmp").replace(output_path)
