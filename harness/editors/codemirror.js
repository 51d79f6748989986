import { python } from "@codemirror/lang-python";
import { basicSetup, EditorView } from "codemirror";

window.editor = new EditorView({
  doc: "def old():\n    pass\n",
  extensions: [basicSetup, python(), EditorView.theme({ "&": { height: "300px" } })],
  parent: document.getElementById("editor"),
});
