import Quill from "quill";
import "quill/dist/quill.snow.css";

window.editor = new Quill("#editor", { theme: "snow" });
window.editor.setText("An old draft\nin two lines\n");
