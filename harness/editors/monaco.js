import * as monaco from "monaco-editor";

self.MonacoEnvironment = { getWorker: () => new Worker("/monaco_worker.js") };
window.editor = monaco.editor.create(document.getElementById("editor"), {
  value: "def old():\n    pass\n",
  language: "python",
  editContext: location.search !== "?textarea",
});
