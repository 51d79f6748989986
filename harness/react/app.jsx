// A booking form made of common components. It posts its state to the server, which is the judge.
import {
  Autocomplete, Button, Checkbox, Dialog, DialogActions, DialogContent, DialogTitle, FormControlLabel,
  MenuItem, Rating, Slider, Snackbar, Stack, Switch, Tab, Tabs, TextField,
} from "@mui/material";
import { DatePicker, LocalizationProvider } from "@mui/x-date-pickers";
import { AdapterDayjs } from "@mui/x-date-pickers/AdapterDayjs";
import { EditorContent, useEditor } from "@tiptap/react";
import StarterKit from "@tiptap/starter-kit";
import dayjs from "dayjs";
import { useState } from "react";
import { createRoot } from "react-dom/client";
import { Virtuoso } from "react-virtuoso";

function App() {
  const [state, setState] = useState({ title: "", room: "", day: "2027-03-10", tools: [], seats: 2, stars: 0, urgent: false, sample: null });
  const [asking, setAsking] = useState(false);
  const [agreed, setAgreed] = useState(false);
  const [saved, setSaved] = useState(false);
  const [tab, setTab] = useState(0);
  const set = (changes) => setState((before) => ({ ...before, ...changes }));
  const editor = useEditor({
    extensions: [StarterKit],
    content: "<p>Old draft</p><p>Second line</p>",
    editorProps: { attributes: { "aria-label": "Notes" } },
  });
  const save = async () => {
    await fetch("/save", { method: "POST", body: JSON.stringify({ ...state, notes: editor.getHTML() }) });
    setAsking(false);
    setSaved(true);
  };
  const sample = (index) => (
    <div>
      Sample {index} <Button onClick={() => set({ sample: index })}>Pick</Button>
    </div>
  );
  return (
    <Stack spacing={2} sx={{ width: 500 }}>
      <Tabs value={tab} onChange={(_, value) => setTab(value)}>
        <Tab label="Booking" />
        <Tab label="Samples" />
      </Tabs>
      {tab === 1 && <Virtuoso aria-label="Samples" role="group" style={{ height: 200 }} totalCount={10000} fixedItemHeight={40} itemContent={sample} />}
      <TextField label="Title" value={state.title} onChange={(event) => set({ title: event.target.value })} />
      <TextField select label="Room" value={state.room} onChange={(event) => set({ room: event.target.value })}>
        {["Cold room", "Dark room", "Wet lab"].map((room) => <MenuItem key={room} value={room}>{room}</MenuItem>)}
      </TextField>
      <LocalizationProvider dateAdapter={AdapterDayjs}>
        <DatePicker label="Day" value={dayjs(state.day)} onChange={(day) => set({ day: day?.format("YYYY-MM-DD") })} />
      </LocalizationProvider>
      <Autocomplete multiple options={["Burette", "Centrifuge", "Pipette"]} onChange={(_, tools) => set({ tools })} renderInput={(given) => <TextField {...given} label="Tools" />} />
      <Slider aria-label="Seats" min={1} max={9} value={state.seats} onChange={(_, seats) => set({ seats })} />
      <Rating value={state.stars} onChange={(_, stars) => set({ stars })} />
      <FormControlLabel label="Urgent" control={<Switch checked={state.urgent} onChange={(_, urgent) => set({ urgent })} />} />
      <Button onClick={() => editor.chain().focus().toggleBold().run()}>Bold</Button>
      <EditorContent editor={editor} />
      <Button onClick={() => setAsking(true)}>Book</Button>
      <Dialog open={asking}>
        <DialogTitle>Book {state.room}?</DialogTitle>
        <DialogContent>
          <FormControlLabel label="I have read the rules" control={<Checkbox checked={agreed} onChange={(_, value) => setAgreed(value)} />} />
        </DialogContent>
        <DialogActions>
          <Button disabled={!agreed} onClick={save}>Book</Button>
        </DialogActions>
      </Dialog>
      <Snackbar open={saved} message="Booked" />
    </Stack>
  );
}

createRoot(document.body.appendChild(document.createElement("main"))).render(<App />);
