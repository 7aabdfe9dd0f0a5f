// The address holds a list's filters, as in #cases?tool=mine, so links and Back agree with it.

function setUpListing(listing) {
  const entries = [...listing.querySelectorAll(".entry")];
  const selects = [...listing.querySelectorAll("select")];
  const more = listing.querySelector(".more");
  const { name } = listing.dataset;
  const pageSize = Number(listing.dataset.pageSize);
  let limit = pageSize;

  const chosen = () => selects.filter((select) => select.value);

  function show() {
    const filters = chosen().map((select) => [select.name, select.value]);
    const fitting = entries.filter((entry) =>
      filters.every(([key, value]) => entry.dataset[key] === value));
    const visible = new Set(fitting.slice(0, limit));
    for (const entry of entries) {
      if (entry.hidden === visible.has(entry)) entry.hidden = !entry.hidden;
    }
    visible.forEach(preparePlayer);
    stopIfHidden();
    listing.querySelector("output").value =
      `Showing ${visible.size.toLocaleString("en")} of ${fitting.length.toLocaleString("en")}`;
    more.hidden = visible.size === fitting.length;
    return fitting;
  }

  function choose(query) {
    const wanted = new URLSearchParams(query);
    for (const select of selects) {
      const value = wanted.get(select.name) ?? "";
      // A filter that no entry fits must show none, and not all.
      if (![...select.options].some((option) => option.value === value)) {
        select.add(new Option(value, value));
      }
      select.value = value;
    }
    limit = pageSize;
  }

  function followAddress() {
    const [place, query] = location.hash.slice(1).split(/\?(.*)/);
    const entry = entries.find((each) => each.id === place);
    if (place === name || !place) choose(query);
    if (entry && !show().includes(entry)) choose("");
    if (entry) limit = Math.max(limit, show().indexOf(entry) + 1);
    show();
    if (entry) entry.scrollIntoView();
    if (place === name && query) listing.scrollIntoView();
  }

  listing.querySelector("form").addEventListener("change", () => {
    limit = pageSize;
    const query = new URLSearchParams(chosen().map((select) => [select.name, select.value]));
    history.replaceState(null, "", `#${name}?${query}`);
    show();
  });
  more.addEventListener("click", () => {
    const first = limit;
    limit *= 2;
    // The keyboard goes on from the first new entry, not from below the last.
    const next = show()[first];
    next.tabIndex = -1;
    next.focus();
  });
  addEventListener("hashchange", followAddress);
  // A browser may put old values back into the controls after the script has run.
  addEventListener("pageshow", () => setTimeout(show));
  followAddress();
}

document.querySelectorAll(".listing").forEach(setUpListing);
