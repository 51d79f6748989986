// Excalidraw as its documentation embeds it. The global `drawing` is its API, which the test reads.
import { Excalidraw } from "@excalidraw/excalidraw";
import { createRoot } from "react-dom/client";
import "./node_modules/@excalidraw/excalidraw/dist/prod/index.css";

createRoot(document.getElementById("root")).render(
  <Excalidraw
    excalidrawAPI={(api) => {
      window.drawing = api;
    }}
  />,
);
