// A debounced search, and a cart that reloads after a write, once with TanStack Query and once with SWR.

import { QueryClient, QueryClientProvider, useMutation, useQuery } from "@tanstack/react-query";
import debounce from "lodash/debounce";
import { useMemo, useState } from "react";
import { createRoot } from "react-dom/client";
import useSWR from "swr";

const client = new QueryClient();
const fetchText = async (url, options) => (await fetch(url, options)).text();
const addItem = () => fetchText("/add", { method: "POST", body: "1" });

function Search({ label, delayMs }) {
  const [query, setQuery] = useState("");
  const setQueryLater = useMemo(() => debounce(setQuery, delayMs), [delayMs]);
  const { data } = useQuery({
    queryKey: ["search", query],
    queryFn: () => fetchText(`/search?${query}`),
    enabled: query !== "",
  });
  return (
    <p>
      <input aria-label={label} onChange={(event) => setQueryLater(event.target.value)} /> {data}
    </p>
  );
}

function QueryCart() {
  const { data } = useQuery({ queryKey: ["count"], queryFn: () => fetchText("/count") });
  useQuery({ queryKey: ["status"], queryFn: () => fetchText("/status"), refetchInterval: 700 });
  const { mutate } = useMutation({
    mutationFn: addItem,
    onSuccess: () => client.invalidateQueries({ queryKey: ["count"] }),
  });
  return (
    <p>
      <button type="button" onClick={() => mutate()}>
        Add with Query
      </button>
      Query count: {data}
    </p>
  );
}

function SwrCart() {
  const { data, mutate } = useSWR("/count", fetchText);
  return (
    <p>
      <button type="button" onClick={() => mutate(addItem, { populateCache: false })}>
        Add with SWR
      </button>
      SWR count: {data}
    </p>
  );
}

createRoot(document.body.appendChild(document.createElement("main"))).render(
  <QueryClientProvider client={client}>
    <Search label="Quick search" delayMs={300} />
    <Search label="Slow search" delayMs={2500} />
    <QueryCart />
    <SwrCart />
  </QueryClientProvider>,
);
