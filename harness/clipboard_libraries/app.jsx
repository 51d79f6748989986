// A clipboard.js button, a Quill editor and a CodeMirror editor. Tests read their state from `window`.

import ClipboardJS from "clipboard";
import { basicSetup, EditorView } from "codemirror";
import Quill from "quill";

document.body.innerHTML = `<button data-clipboard-text="if (ready) {\n  start();\n}">Copy snippet</button>
<p id="status"></p><p id="article">Plain and <b>bold</b> with a <a href="/manual">link</a></p>
<div id="rich"></div><div id="code"></div>`;
new ClipboardJS("button").on("success", () => document.getElementById("status").append("Copied"));
window.quill = new Quill("#rich");
window.codeMirror = new EditorView({ extensions: [basicSetup], parent: document.getElementById("code") });
