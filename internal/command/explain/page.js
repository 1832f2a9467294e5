const $ = (selector) => document.querySelector(selector);

// Text from the model enters the page only here, as text nodes and as the values of attributes.
function make(tag, attributes, ...children) {
  const svg = ["path", "rect", "title"].includes(tag);
  const element = svg ? document.createElementNS($("#edges").namespaceURI, tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "onclick") element.onclick = value;
    else element.setAttribute(name, value);
  }
  return fill(element, children.flat());
}

function fill(element, children) {
  element.replaceChildren();
  for (const child of children) element.append(child);
  return element;
}

const count = (n, noun, plural = noun + "s") => `${n.toLocaleString("en")} ${n === 1 ? noun : plural}`;
const percent = (share) => (100 * share).toFixed(1) + "%";

function bytes(n) {
  const power = Math.min(Math.floor(Math.log10(Math.max(n, 1)) / 3), 4);
  return `${+(n / 1000 ** power).toPrecision(3)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

// What is on show, and the elements that stand for its parts.
let program, flow, selected, rows = [], kernelRows = [], edges = [], blocks = [];

function show(p, f) {
  [program, flow] = [p, f];
  flow.Steps ??= [];
  flow.Buffers ??= [];
  program.Kernels ??= [];
  for (const kernel of program.Kernels) kernel.steps = [];
  flow.Steps.forEach((step, i) => {
    for (const list of ["Nodes", "Within", "Reads", "Writes"]) step[list] ??= [];
    step.kernel = program.Kernels[step.Kernel];
    step.kernel?.steps.push(i);
    step.name = step.kernel?.Name ?? step.Callee;
    step.text = [step.name, ...step.Nodes.map((node) => node.Text)].join("\n").toLowerCase();
  });
  const nodes = new Set(flow.Steps.flatMap((step) => step.Nodes.map((node) => node.Text)));
  const kernels = program.Kernels.filter((kernel) => kernel.steps.length > 0);
  $("#summary").textContent = [
    `${count(nodes.size, "node")} in ${count(flow.Steps.length, "dispatch", "dispatches")} of ${count(kernels.length, "kernel")}`,
    `${bytes(program.WeightBytes)} of weights`,
    ...(program.Profile ? [`${program.Profile.median_ms.toPrecision(3)} ms a call on ${program.Profile.device}`] : []),
  ].join(" · ");
  kernels.sort((a, b) => (b.Time?.share ?? 0) - (a.Time?.share ?? 0));
  showSteps();
  showKernels(kernels);
  showSizes();
  showMemory();
  drawEdges();
  search();
  select(kernels[0]?.steps[0] ?? 0, true);
}

// The graph

const shareCell = (tag, share, greatest) =>
  make(tag, { class: "share", style: `--fill: ${percent(share / greatest)}` }, share === undefined ? "" : percent(share));
const largest = (numbers) => numbers.reduce((a, b) => Math.max(a, b ?? 0), 0);

function showSteps() {
  // A profile times kernels, so the dispatches of one kernel divide its share evenly.
  const shares = flow.Steps.map(({ kernel }) => (kernel?.Time ? kernel.Time.share / kernel.steps.length : undefined));
  const greatest = largest(shares);
  const chip = (kind, text, title = text) => make("span", { class: kind, title }, text);
  const ports = (buffers, key) => buffers.map((i) => flow.Buffers[i][key]).filter(Boolean).map((name) => chip("port", name));
  rows = flow.Steps.map((step, i) =>
    make("li", { onclick: () => select(i), style: `margin-left: ${14 * Math.min(step.Within.length, 6)}px` },
      make("b", {}, step.name),
      make("div", { class: "chips" },
        step.Within.length ? chip("within", step.Within.join(" › ")) : [],
        ports(step.Reads, "Input"),
        step.Nodes.map((node) => chip("node", node.Op.replace(/^\w+\./, "") || node.Text, node.Text)),
        ports(step.Writes, "Output")),
      make("span", { class: "type", title: step.Type ?? "" }, step.Type ?? ""),
      shareCell("span", shares[i], greatest)));
  fill($("#steps"), rows);
}

// routes lists the edges from each step to those that read what it wrote. Each takes the lane nearest to the steps that
// is free for its whole length, and the shortest choose first.
function routes() {
  const all = [], latest = new Map(), lanes = [];
  flow.Steps.forEach((step, i) => {
    for (const buffer of step.Reads) latest.get(buffer)?.to.push(i);
    for (const buffer of step.Writes) all.push(latest.set(buffer, { from: i, to: [] }).get(buffer));
  });
  const length = (route) => route.to.at(-1) - route.from;
  const used = all.filter((route) => route.to.length > 0).sort((a, b) => length(a) - length(b));
  for (const route of used) {
    const span = (lane) => lane.subarray(route.from, route.to.at(-1));
    route.lane = lanes.findIndex((lane) => !span(lane).includes(1));
    if (route.lane < 0) route.lane = lanes.push(new Uint8Array(flow.Steps.length)) - 1;
    span(lanes[route.lane]).fill(1);
  }
  return [used, lanes.length];
}

function drawEdges() {
  const [used, lanes] = routes();
  const gap = Math.min(11, 150 / lanes), width = 26 + gap * lanes, radius = 6;
  $("#steps").style.paddingLeft = width + "px";
  const ports = rows.map((row) => ({ x: row.offsetLeft, y: row.offsetTop + row.offsetHeight / 2 }));
  edges = used.map(({ from, to, lane }) => {
    const x = width - 14 - gap * lane, start = ports[from];
    const out = `M${start.x} ${start.y + 5}H${x + radius}q${-radius} 0 ${-radius} ${radius}V${ports[to.at(-1)].y - 5 - radius}`;
    const into = to.map((i) => `M${x} ${ports[i].y - 5 - radius}q0 ${radius} ${radius} ${radius}H${ports[i].x}m-5 -3l5 3l-5 3`);
    return { steps: [from, ...to], element: make("path", { d: out + into.join("") }) };
  });
  $("#edges").setAttribute("width", width + 90);
  $("#edges").setAttribute("height", $("#steps").offsetHeight);
  fill($("#edges"), edges.map((edge) => edge.element));
  for (const edge of edges) edge.element.classList.toggle("selected", edge.steps.includes(selected));
}

function search() {
  const query = $("#search").value.trim().toLowerCase();
  const found = flow.Steps.flatMap((step, i) => (step.text.includes(query) ? [i] : []));
  rows.forEach((row, i) => row.classList.toggle("missed", !flow.Steps[i].text.includes(query)));
  $("#found").textContent = query && `${found.length} found`;
  return query ? found : [];
}

const nextOf = (steps) => steps.find((i) => i > selected) ?? steps[0];

// The kernels, and the dispatch that is selected

function showKernels(kernels) {
  const timed = Boolean(program.Profile), greatest = largest(kernels.map((kernel) => kernel.Time?.share));
  const cells = (tag, texts) => texts.map((text) => make(tag, {}, text));
  kernelRows = kernels.map((kernel) => {
    const time = kernel.Time, figures = time ? [time.median_ms.toFixed(3), time.gflop_per_s.toFixed(1), time.gb_per_s.toFixed(1)] : ["", "", ""];
    const element = make("tr", { onclick: () => select(nextOf(kernel.steps), true) },
      cells("td", [kernel.Name, kernel.steps.length]), timed ? [shareCell("td", time?.share, greatest), ...cells("td", figures)] : []);
    return { kernel, element };
  });
  const heads = ["kernel", "dispatches", ...(timed ? ["share", "ms", "GFLOP/s", "GB/s"] : [])];
  fill($("#kernels table"), [make("thead", {}, make("tr", {}, cells("th", heads))), make("tbody", {}, kernelRows.map((row) => row.element))]);
}

function select(i, scroll) {
  const step = flow.Steps[i];
  if (!step) {
    if (flow.Steps.length === 0) fill($("#detail"), [make("p", { class: "note" }, "This function dispatches no kernel.")]);
    return;
  }
  selected = i;
  rows.forEach((row, j) => {
    row.classList.toggle("selected", j === i);
    row.classList.toggle("same", flow.Steps[j].name === step.name);
  });
  for (const row of kernelRows) row.element.classList.toggle("selected", row.kernel === step.kernel);
  for (const edge of edges) edge.element.classList.toggle("selected", edge.steps.includes(i));
  for (const block of blocks) block.element.classList.toggle("selected", [...step.Reads, ...step.Writes].includes(block.buffer));
  if (scroll) rows[i].scrollIntoView({ block: scroll === "nearest" ? "nearest" : "center" });

  const listing = (title, text) => (text ? make("details", { open: "" }, make("summary", {}, title), make("pre", {}, text)) : []);
  const facts = [`step ${i + 1} of ${flow.Steps.length}`, step.Type, step.WeightBytes && `${bytes(step.WeightBytes)} of weights`];
  fill($("#detail"), [
    make("h2", {}, step.name, make("span", { class: "note" }, facts.filter(Boolean).map((fact) => " · " + fact))),
    make("ul", {}, step.Nodes.map((node) => make("li", {}, node.Text))),
    listing("Formula", step.Formula),
    listing(`Schedule for ${program.Variant}`, step.kernel?.Schedule),
    listing(`Code for ${program.Variant}`, step.kernel?.Code),
  ].flat());
}

// The memory plan

function showSizes() {
  const shapes = program.Profile?.function === flow.Name ? program.Profile.input_shapes : undefined;
  const labels = new Map();
  for (const size of flow.Sizes.filter((size) => size.Op === "open")) {
    const axis = size.Value ?? 0, value = shapes?.[size.Input ?? 0]?.[axis] ?? (axis === 0 ? 1 : 128);
    if (!labels.has(size.Name)) labels.set(size.Name, make("label", {}, size.Name, make("input", { type: "number", min: 0, value })));
    size.input = labels.get(size.Name).lastChild;
  }
  fill($("#sizes"), labels.values());
}

const operations = {
  unknown: () => NaN,
  const: (_, size) => size.Value ?? 0,
  open: (_, size) => size.input.valueAsNumber,
  add_size: ([x, y]) => x + y,
  mul_size: (factors) => factors.reduce((x, y) => x * y),
  div_size: ([x, y]) => Math.floor(x / Math.max(y, 1)),
  min: ([x, y]) => Math.min(x, y),
  max: ([x, y]) => Math.max(x, y),
};

// showMemory draws each buffer as wide as its life and as high as its size, at the lowest place that is free.
function showMemory() {
  const values = [];
  for (const size of flow.Sizes) values.push(operations[size.Op]((size.Args ?? []).map((i) => values[i]), size));
  const all = flow.Buffers.map((b, buffer) => ({ ...b, buffer, bytes: values[b.Size] })).filter((b) => !b.Input);
  let live = [], peak = 0, top = 1;
  blocks = all.filter((block) => block.bytes > 0);
  for (const block of blocks) {
    live = live.filter((other) => other.Last >= block.First).sort((a, b) => a.offset - b.offset);
    block.offset = live.reduce((offset, other) => (other.offset >= offset + block.bytes ? offset : other.offset + other.bytes), 0);
    live.push(block);
    peak = Math.max(peak, live.reduce((sum, other) => sum + other.bytes, 0));
    top = Math.max(top, block.offset + block.bytes);
  }
  for (const block of blocks) {
    const height = block.bytes / top, area = { x: block.First, width: block.Last - block.First + 1, y: 1 - block.offset / top - height, height };
    block.element = make("rect", { ...area, class: block.Output ? "output" : "", onclick: () => select(block.First, true) },
      make("title", {}, `${block.Output ?? "temporary"}: ${bytes(block.bytes)}, steps ${block.First + 1} to ${block.Last + 1}`));
  }
  $("#memory").setAttribute("viewBox", `0 0 ${Math.max(flow.Steps.length, 1)} 1`);
  fill($("#memory"), blocks.map((block) => block.element));
  const unknown = all.filter((block) => Number.isNaN(block.bytes)).length;
  $("#peak").textContent = `at most ${bytes(peak)} at once, in ${count(blocks.length, "buffer")}` +
    (unknown ? `, beside ${unknown} whose size is known only at run time` : "");
}

// Start with the function that was profiled, or else the first.

const choices = (data.Programs ?? []).flatMap((p) => p.Functions.map((f) => [p, f]));
fill($("#function"), choices.map(([p, f]) => make("option", { title: f.Signature }, `${f.Name} on ${p.Target}`)));
$("#function").selectedIndex = Math.max(choices.findIndex(([p, f]) => p.Profile?.function === f.Name), 0);
$("#function").onchange = () => show(...choices[$("#function").selectedIndex]);
$("#search").oninput = () => select(search()[0], true);
$("#search").onkeydown = (event) => { if (event.key === "Enter") select(nextOf(search()), true); };
$("#sizes").oninput = () => { showMemory(); select(selected); };
onkeydown = (event) => {
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (move && event.target === document.body) {
    event.preventDefault();
    select(selected + move, "nearest");
  }
};
onresize = drawEdges;
$("#function").onchange();
