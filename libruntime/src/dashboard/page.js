// Everything that a job has named goes into the page as a text node, never as markup.

const byId = (id) => document.getElementById(id);
const style = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);
const view = { job: location.hash.slice(1), pinned: location.hash.length > 1, shown: null };

function fill(made, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style") Object.assign(made.style, value);
    else if (name === "onclick") made.onclick = value;
    else made.setAttribute(name, value);
  }
  made.append(...children.flat().filter((each) => each !== null));
  return made;
}
const tag = (name, attributes = {}, ...children) =>
  fill(document.createElement(name), attributes, children);
const shape = (name, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", name), attributes, children);

// Formats

const count = (number) => number.toLocaleString("en-US");
const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString("en-GB");
const word = (state) => tag("span", { class: state }, state);
const faint = (text) => tag("p", { class: "faint" }, text);
const prose = (...children) => tag("div", { class: "prose" }, ...children);

function scaled(amount, units) {
  const [unit, scale] = units.find(([, each]) => Math.abs(amount) >= each) ?? units.at(-1);
  return `${Number((amount / scale).toPrecision(3))} ${unit}`;
}
const size = (bytes) =>
  scaled(bytes, [["TiB", 2 ** 40], ["GiB", 2 ** 30], ["MiB", 2 ** 20], ["KiB", 1024], ["B", 1]]);
const time = (seconds) =>
  scaled(seconds, [["h", 3600], ["min", 60], ["s", 1], ["ms", 1e-3], ["µs", 1e-6]]);

/** Red is left out, as it marks failures. */
const hues = new Map();
function colourOf(name) {
  if (!hues.has(name)) hues.set(name, 40 + ((180 + hues.size * 107) % 280));
  return `hsl(${hues.get(name)} 58% 54%)`;
}

function bar(total, parts, text) {
  const pieces = parts.map(([amount, background]) =>
    tag("span", { style: { width: `${total ? (100 * amount) / total : 0}%`, background } }));
  return [tag("span", { class: "bar" }, pieces), text];
}

function table(headings, rows, ifNone) {
  if (!rows.length) return faint(ifNone);
  return tag("table", {},
    tag("tr", {}, headings.map((each) => tag("th", {}, each))),
    rows.map((cells) => tag("tr", {}, cells.map((each) => tag("td", {}, each)))));
}

function link(text, action, attributes = {}) {
  const onclick = (event) => { event.preventDefault(); action(); };
  return tag("a", { href: "#", title: text, onclick, ...attributes }, text);
}

/** Leaves what has not changed, so that a selection or an open stack stays. */
const drawn = new Map();
function show(id, data, render) {
  const key = JSON.stringify(data);
  if (drawn.get(id) !== key) byId(id).replaceChildren(render());
  drawn.set(id, key);
}

// The cluster

function nodeRow(node) {
  const name = node.name + (node.head && node.address ? " (head)" : "");
  const state = tag("span", { title: node.problem ?? node.note ?? "" }, word(node.state));
  if (node.state === "dead") return [name, state, "", "", "", ""];
  const used = (total, free) => `${total - free}/${total}`;
  const others = Object.entries(node.resources)
    .map(([each, total]) => `, ${used(total, node.free.resources[each] ?? 0)} ${each}`);
  if (node.gpus) others.unshift(`, ${used(node.gpus, node.free.gpus)} gpus`);
  const { store } = node;
  const spilled = store.spilled_bytes ? `, ${size(store.spilled_bytes)} on disk` : "";
  return [name, state,
    bar(node.cpus, [[node.cpus - node.free.cpus, "var(--accent)"]],
      used(node.cpus, node.free.cpus) + others.join("")),
    bar(store.capacity, [[store.bytes, "var(--accent)"]], size(store.bytes) + spilled),
    count(node.workers.length), count(node.finished)];
}

function showCluster(status) {
  byId("cluster").textContent = status.cluster;
  document.title = `${status.cluster} - Troupe`;
  show("nodes", status.nodes, () =>
    table(["Node", "State", "CPUs in use", "Store", "Workers", "Finished"], status.nodes.map(nodeRow)));
  byId("entities-card").hidden = !status.entities.length;
  const ownersOf = (type) => Object.entries(type.shards).map(([node, shards]) => `${node}: ${shards}`).join(", ");
  show("entities", status.entities, () =>
    table(["Type", "Program", "Stored", "Loaded", "Calls", "Finished", "Shards"],
      status.entities.map((type) => [type.type, type.program, count(type.stored), count(type.loaded),
        count(type.calls), count(type.finished), prose(type.problem ?? ownersOf(type))]), ""));
  const { jobs, datasets } = status.data;
  byId("data-card").hidden = !jobs.length;
  const pipelineOf = (job) => datasets.find((each) => each.id === job.dataset)?.pipeline ?? job.dataset;
  show("data", status.data, () =>
    table(["Job", "Epoch", "State", "Splits", "Elements", "Readers", "Workers", "Pipeline"],
      jobs.slice(-100).reverse().map((job) => [job.name || `#${job.id}`, count(job.epoch), word(job.state),
        job.splits ? bar(job.splits, [[job.splits_done, "var(--good)"]], `${job.splits_done}/${job.splits}`) : "-",
        count(job.elements), count(job.readers), count(job.workers), prose(job.problem ?? pipelineOf(job))]), ""));
}

function progressOf(tasks, colour) {
  return bar(tasks.submitted, [[tasks.finished, colour], [tasks.failed, "var(--bad)"]],
    `${count(tasks.finished + tasks.failed)}/${count(tasks.submitted)}`);
}

function choose(id) {
  if (view.job !== id) byId("trace").replaceChildren();
  view.job = id;
}

function showJobs(jobs) {
  if (!view.pinned || !jobs.some((job) => job.id === view.job))
    choose((jobs.find((job) => !job.detached) ?? jobs[0])?.id ?? "");
  const pin = (job) => () => {
    view.pinned = true;
    choose(location.hash = job.id);
    showJobs(jobs);
    loadJob().catch(complain);
  };
  show("jobs", [jobs, view.job], () =>
    table(["Program", "Id", "State", "Started", "Tasks and calls", "Crashes"],
      jobs.map((job) => [
        link(job.program + (job.detached ? " (durable)" : ""), pin(job), { class: job.id === view.job ? "chosen" : "" }),
        job.id.slice(0, 8), tag("span", { title: job.problem ?? "" }, word(job.state)), clock(job.started),
        job.has_history ? progressOf(job, "var(--good)") : "no history", count(job.crashes)]),
      "No job has run yet."));
}

// One job

function functionRow(each) {
  const done = each.finished + each.failed;
  return [[tag("span", { class: "swatch", style: { background: colourOf(each.name) } }),
    link(each.name, () => explain(each.name))],
  each.kind, progressOf(each, colourOf(each.name)), each.failed ? count(each.failed) : "",
  done ? time(each.busy / done) : ""];
}

function treeRows(members) {
  const listed = new Set(members.map((each) => each.id));
  const children = new Map();
  for (const each of members) {
    const parent = listed.has(each.supervisor) ? each.supervisor : "root";
    if (!children.has(parent)) children.set(parent, []);
    children.get(parent).push(each);
  }
  const rowsUnder = (id, depth) => (children.get(id) ?? []).flatMap((each) => [[
    tag("span", { style: { paddingLeft: `${depth * 16}px` } }, link(each.subject, () => explain(each.id))),
    word(each.state), each.strategy ?? each.node, each.restarts ? count(each.restarts) : "",
    each.checkpoints ? `${count(each.checkpoints)}, ${size(each.checkpoint_bytes)} at ${clock(each.last_checkpoint)}` : "",
  ], ...rowsUnder(each.id, depth + 1)]);
  return rowsUnder("root", 0);
}

const openStacks = new Set();
function stackOf({ time: when, stack }) {
  if (!stack) return null;
  const made = tag("details", {}, tag("summary", {}, "Stack"), tag("pre", {}, stack));
  made.open = openStacks.has(when);
  made.ontoggle = () => (made.open ? openStacks.add(when) : openStacks.delete(when));
  return made;
}

function showJob(job) {
  view.shown = job;
  byId("job-title").textContent = `${job.program} ${job.id.slice(0, 8)}`;
  byId("timeline").href = `api/timeline?job=${job.id}`;
  show("functions", job.functions, () =>
    table(["Function", "Kind", "Done", "Failed", "Mean time"], job.functions.map(functionRow),
      job.has_history ? "Nothing has been submitted." : "This job keeps no history."));
  show("tree", job.members, () =>
    table(["Under the root", "State", "Node or strategy", "Restarts", "Checkpoints"],
      treeRows(job.members), "No actors."));
  show("marks", job.marks, () =>
    table(["Time", "Kind", ""], job.marks.map((each) => [clock(each.time), word(each.kind),
      prose(each.id ? link(each.text, () => explain(each.id)) : each.text, stackOf(each))]), "None."));
  drawStream();
}

// The stream of tasks

const plot = { left: 90, rowHeight: 18, axis: 18, x: () => 0 };

function drawStream() {
  if (!view.shown) return;
  const { stream, marks, started } = view.shown;
  const canvas = byId("stream");
  const width = canvas.clientWidth;
  plot.rowHeight = Math.max(6, Math.min(22, Math.floor(260 / stream.rows.length)));
  const bottom = Math.max(1, stream.rows.length) * plot.rowHeight;
  canvas.width = width * devicePixelRatio;
  canvas.height = (bottom + plot.axis) * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  const length = stream.to - stream.from || 1;
  plot.x = (at) => plot.left + (Math.max(0, at - stream.from) / length) * (width - plot.left - 2);

  const digits = Math.max(0, Math.min(6, 2 - Math.floor(Math.log10(length))));
  for (let tick = 0; tick <= 5; ++tick) {
    const at = stream.from + (length * tick) / 5;
    pen.fillStyle = style("--rule");
    pen.fillRect(plot.x(at), 0, 1, bottom + 3);
    pen.fillStyle = style("--faint");
    pen.textAlign = tick === 5 ? "right" : "center";
    pen.fillText(`${at.toFixed(digits)} s`, plot.x(at), bottom + 11);
  }
  pen.textAlign = "left";
  const bad = style("--bad");
  stream.rows.forEach(({ node, blocks }, row) => {
    const top = row * plot.rowHeight;
    if (node !== stream.rows[row - 1]?.node) {
      pen.fillStyle = style("--text");
      pen.fillText(node, 0, top + plot.rowHeight / 2, plot.left - 8);
    }
    for (const [start, end, name, , failed] of blocks) {
      const wide = plot.x(end) - plot.x(start);
      pen.fillStyle = failed ? bad : colourOf(name);
      pen.fillRect(plot.x(start), top + 1, wide > 4 ? wide - 1 : Math.max(wide, 1), plot.rowHeight - 2);
    }
  });
  pen.fillStyle = bad;
  for (const each of marks)
    if ((each.kind === "crash" || each.kind === "node") && each.time - started >= stream.from)
      pen.fillRect(plot.x(each.time - started), 0, 2, bottom + 3);
  byId("stream-note").textContent = !stream.rows.length ? "No run has finished in this time."
    : stream.dropped ? `The first ${count(stream.dropped)} runs are no longer kept.` : "";
}

function blockAt({ offsetX, offsetY }) {
  const row = view.shown?.stream.rows[Math.floor(offsetY / plot.rowHeight)];
  return row?.blocks.find(([start, end]) => plot.x(start) - 1 <= offsetX && offsetX <= plot.x(end) + 1);
}

byId("stream").onmousemove = (event) => {
  const [start, end, name, runs] = blockAt(event) ?? [];
  event.target.style.cursor = name === undefined ? "" : "pointer";
  event.target.title = name === undefined ? ""
    : `${name}${runs > 1 ? ` and ${count(runs - 1)} more` : ""}, ${time(end - start)}`;
};
byId("stream").onclick = (event) => {
  const block = blockAt(event);
  if (block) explain(block[5]);
};

// Explanations

/** What an object was made from, with the object itself at the right. */
function lineageGraph(lineage) {
  const [wide, high, gapX, gapY] = [118, 24, 28, 8];
  const deepest = Math.max(...lineage.map((each) => each.depth));
  const columns = Array.from({ length: deepest + 1 }, (_, depth) => lineage.filter((each) => each.depth === depth));
  const tallest = Math.max(...columns.map((each) => each.length));
  const places = new Map(columns.flatMap((column) => column.map((each, row) => [each.id, {
    x: 2 + (deepest - each.depth) * (wide + gapX),
    y: 2 + (row + (tallest - column.length) / 2) * (high + gapY),
  }])));
  const edges = lineage.flatMap((each) => each.inputs.filter((id) => places.has(id)).map((id) => {
    const [from, to] = [places.get(id), places.get(each.id)];
    const [x, y, bend] = [from.x + wide, from.y + high / 2, gapX / 2];
    return shape("path", { d: `M${x},${y} C${x + bend},${y} ${to.x - bend},${to.y + high / 2} ${to.x},${to.y + high / 2}` });
  }));
  const boxes = lineage.map((each) => {
    const { x, y } = places.get(each.id);
    const name = each.subject.replace(/^(task|method) /, "");
    return shape("g", { class: each.state, onclick: () => explain(each.id) },
      shape("title", {}, `${each.subject}, ${each.state}\n${each.id}`),
      shape("rect", { x, y, width: wide, height: high, rx: 5 }),
      shape("text", { x: x + 7, y: y + 16 }, name.length > 16 ? `${name.slice(0, 15)}…` : name));
  });
  return tag("div", { class: "graph" },
    shape("svg", { width: (deepest + 1) * (wide + gapX) - gapX + 4, height: tallest * (high + gapY) }, edges, boxes));
}

function traceOf(told) {
  const parts = [
    told.id ? tag("p", { class: "chosen" }, `${told.subject} `, tag("span", { class: "faint" }, told.id)) : null,
    ...told.past.map((each) => tag("div", {},
      tag("p", {}, tag("span", { class: "faint" }, `${clock(each.time)} `), each.text), stackOf(each))),
    ...told.now.map((each) => tag("pre", { class: `waits ${each.cycle ? "failed" : ""}` }, each.lines.join("\n"))),
    told.lineage.length > 1 ? lineageGraph(told.lineage) : null,
    ...told.notes.map(faint),
  ].filter((each) => each !== null);
  return parts.length ? parts : [faint("The job is over, and waits for nothing.")];
}

async function explain(subject) {
  const trace = byId("trace");
  byId("subject").value = subject;
  try {
    trace.replaceChildren(...traceOf(await ask("explain", { job: view.job, subject })));
    trace.querySelector(".graph")?.scrollTo(1e6, 0);
  } catch (problem) {
    trace.replaceChildren(tag("p", { class: "failed" }, problem.message));
  }
  trace.scrollIntoView({ block: "nearest" });
}

// Loading

async function ask(path, parameters = {}) {
  const reply = await fetch(`api/${path}?${new URLSearchParams(parameters)}`);
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

async function loadJob() {
  const id = view.job;
  const job = id ? await ask("job", { job: id, last: byId("window").value }) : null;
  if (id !== view.job) return;
  byId("job").hidden = !job;
  if (job) showJob(job);
}

async function loadJobs() {
  const jobs = await ask("jobs");
  showJobs(jobs);
  const state = jobs.find((job) => job.id === view.job)?.state;
  if (state === "running" || view.shown?.id !== view.job || view.shown.state !== state) await loadJob();
}

function complain(problem) {
  byId("trouble").textContent = `Not up to date: ${problem.message}`;
}

/** Each has its own loop, as a node that does not answer makes the first one slow. */
async function keep(load) {
  for (let failed = false; ; await new Promise((wake) => setTimeout(wake, 1000))) {
    if (document.hidden) continue;
    try {
      await load();
      if (failed) byId("trouble").textContent = "";
      failed = false;
    } catch (problem) {
      complain(problem);
      failed = true;
    }
  }
}

byId("ask").onsubmit = (event) => {
  event.preventDefault();
  explain(byId("subject").value.trim());
};
byId("window").onchange = () => loadJob().catch(complain);
addEventListener("resize", drawStream);
keep(async () => showCluster(await ask("cluster")));
keep(loadJobs);
