// Users' text enters the page only as text nodes. The server's policy forbids any other way.

const $ = id => document.getElementById(id);
const count = number => number.toLocaleString("en");
const percent = share => `${Math.round(share * 100)}%`;
const shownScore = score => score.toFixed(2);
const FILTERS = ["fate", "reason", "source", "verdict", "min_score", "max_score", "order"];

const state = {subject: "pair", rows: [], at: 0, left: 0, offers: null, editing: false, given: [], value: null};

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function button(action, ...children) {
  const node = element("button", "", ...children);
  node.addEventListener("click", event => { event.stopPropagation(); enqueue(action); });
  return node;
}

const said = (text, className = "") => Object.assign(element("p", `said ${className}`, element("bdi", "", text)), {lang: "zh"});

async function call(name, body = {}) {
  const options = {method: "POST", headers: {"Content-Type": "application/json"}, body: JSON.stringify(body)};
  const response = await fetch(name, options).catch(() => {
    throw new Error("The server does not answer, so that was not saved. Start `caifeng review` again.");
  });
  const result = await response.json();
  if (!response.ok) throw new Error(result.error);
  return result;
}

let messageTimer;
function tell(text, isError = false) {
  Object.assign($("message"), {textContent: text, className: isError ? "error" : "", hidden: false});
  clearTimeout(messageTimer);
  messageTimer = setTimeout(() => { $("message").hidden = true; }, isError ? 12000 : 5000);
}

// Actions run one after another, so that quick keys meet the rows that they were meant for.
let queue = Promise.resolve(), failures = 0;
function enqueue(action) {
  const failuresBefore = failures;
  queue = queue.then(() => failures === failuresBefore && action()).catch(error => {
    failures += 1;
    tell(error.message, true);
  });
}

// The list

function query() {
  const number = id => $(id).value === "" ? null : Number($(id).value);
  return {
    subject: state.subject, search: $("search").value, fate: $("fate").value, verdict: $("verdict").value,
    order: $("order").value, source: $("source").value || null, reason: $("reason").value || null,
    min_score: number("min_score"), max_score: number("max_score"),
  };
}

async function loadRows(fresh) {
  const asked = query(), earlier = fresh ? [] : state.rows;
  // A row that got a verdict stays on the page, but may have left the server's list.
  const offset = earlier.filter(row => asked.verdict === "any" || (row.verdict ?? "none") === asked.verdict).length;
  const {rows, total} = await call("rows", {query: asked, offset});
  const shown = new Set(earlier.map(row => row.id)), added = rows.filter(row => !shown.has(row.id));
  Object.assign(state, {rows: [...earlier, ...added], left: total - offset - rows.length});
  if (fresh) {
    Object.assign(state, {at: 0, offers: null, editing: false});
    $("found").textContent = total ? `${count(total)} ${state.subject}${total > 1 ? "s" : ""}` : "Nothing matches.";
    $("rows").replaceChildren();
  }
  $("rows").append(...added.map((_, at) => card(earlier.length + at)));
  $("more").hidden = state.left <= 0;
}

function card(at) {
  const row = state.rows[at], isCurrent = at === state.at;
  const node = element("li", `${row.verdict ?? ""} ${isCurrent ? "current" : ""}`);
  if (isCurrent && state.editing) node.append(editor(row));
  else if (row.context !== null) node.append(said(row.context, "context"));
  node.append(said(row.text), facts(row));
  if (isCurrent) node.append(actions(row));
  if (isCurrent && state.offers) node.append(offers());
  node.addEventListener("click", () => at !== state.at && enqueue(() => moveTo(at)));
  return node;
}

function facts(row) {
  const detail = row.detail && row.detail !== row.offered ? ` (${row.detail})` : "";
  const changed = row.context !== row.offered ? ", with another context" : "";
  return element("p", "facts",
    row.verdict && element("span", "verdict", row.verdict + changed),
    row.stage && element("bdi", "dropped", `dropped by ${row.stage}: ${row.reason}${detail}`),
    row.sentence !== row.text && element("bdi", "", `if accepted: ${row.sentence || "nothing is left"}`),
    row.score !== null && element("span", "", `score ${shownScore(row.score)}`),
    element("bdi", "", row.source), element("span", "", `#${row.id}`));
}

function actions(row) {
  const action = (key, label) => button(KEYS[key], element("kbd", "", key.toUpperCase()), ` ${label}`);
  const isPair = state.subject === "pair";
  return element("p", "actions",
    action("a", row.stage ? "Rescue" : "Accept"), action("r", "Reject"),
    isPair && action("e", "Edit"), isPair && action("c", "Other contexts"),
    row.verdict && button(() => takeBack({id: row.id, subject: state.subject}), "Take back"));
}

function editor(row) {
  const input = Object.assign(element("input", "editor"), {value: row.context, maxLength: 500, lang: "zh"});
  input.ariaLabel = "Context. Enter accepts it, and Escape cancels.";
  input.addEventListener("keydown", event => {
    if (event.isComposing || event.keyCode === 229) return;  // the key belongs to the input method
    if (event.key === "Enter" && input.value.trim()) enqueue(() => state.editing && decide(true, input.value));
    if (event.key === "Escape") enqueue(() => moveTo(state.at));
  });
  return input;
}

function offers() {
  const items = state.offers.map((offer, at) => element("li", "", button(() => pick(at),
    element("kbd", "", String(at + 1)), element("bdi", "", offer.context),
    element("small", "", `${offer.reason ?? ""} ${shownScore(offer.score)}`))));
  return element("ol", "offers", ...(items.length ? items : ["Today's model has written none for it."]));
}

function redraw(at) {
  $("rows").children[at]?.replaceWith(card(at));
}

async function moveTo(at) {
  if (at >= state.rows.length - 3 && state.left > 0) await loadRows(false);
  const before = state.at;
  Object.assign(state, {at: Math.max(0, Math.min(at, state.rows.length - 1)), offers: null, editing: false});
  [before, state.at].forEach(redraw);
  $("rows").children[state.at]?.scrollIntoView({block: "nearest"});
}

// Verdicts

function showTally({accepted, rejected}) {
  $("tally").textContent = `${count(accepted)} accepted · ${count(rejected)} rejected`;
}

async function decide(accepted, context) {
  const row = state.rows[state.at];
  if (!row) return;
  const about = {id: row.id, subject: state.subject};
  const result = await call("decide", {...about, accepted, context: context ?? row.context, text: row.text});
  if (result.changed) state.given.push(about);
  state.rows[state.at] = result.row;
  showTally(result.verdicts);
  await moveTo(state.at + 1);
  refreshOutlook(600);
}

async function takeBack(about) {
  const result = await call("undo", about);
  const given = state.given.findLastIndex(one => one.id === about.id && one.subject === about.subject);
  if (given >= 0) state.given.splice(given, 1);
  showTally(result.verdicts);
  const at = about.subject === state.subject ? state.rows.findIndex(row => row.id === about.id) : -1;
  if (at >= 0) {
    state.rows[at] = result.row;
    await moveTo(at);
  } else {
    tell(`Took back the verdict on ${result.row.text}`);
  }
  refreshOutlook(600);
}

const pick = at => state.offers?.[at] && decide(true, state.offers[at].context);
const forPairs = action => () => state.subject === "pair" && state.rows.length > 0 && action();

const KEYS = {
  a: () => decide(true),
  r: () => decide(false),
  u: () => state.given.length ? takeBack(state.given.at(-1)) : tell("There is nothing to undo."),
  j: () => moveTo(state.at + 1),
  k: () => moveTo(state.at - 1),
  e: forPairs(() => {
    state.editing = true;
    redraw(state.at);
    document.querySelector(".editor").focus();
  }),
  c: forPairs(async () => {
    state.offers = state.offers ? null : await call("candidates", {id: state.rows[state.at].id});
    redraw(state.at);
  }),
  "/": () => $("search").focus(),
};
Object.assign(KEYS, {arrowdown: KEYS.j, arrowup: KEYS.k});
for (let digit = 1; digit <= 9; digit++) KEYS[digit] = () => pick(digit - 1);

document.addEventListener("keydown", event => {
  const key = event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(KEYS, key)) return;
  if (event.target.matches("select, input:not([type=range])")) return;
  if (event.repeat && ![KEYS.j, KEYS.k].includes(KEYS[key])) return;  // a held key judges only one row
  event.preventDefault();
  enqueue(KEYS[key]);
});

// The threshold

const sliderScope = () => ({subject: state.subject, value: state.value, source: $("source").value || null});

let outlookTimer, outlookTurn = 0;
function refreshOutlook(delay) {
  clearTimeout(outlookTimer);
  const turn = ++outlookTurn;
  outlookTimer = setTimeout(() => call("outlook", sliderScope()).then(
    found => turn === outlookTurn && showOutlook(found), error => tell(error.message, true)), delay);
}

function showOutlook(found) {
  $("threshold").hidden = !found;
  if (!found) return;
  const {value, saved, kept, total, histogram, span: [low, high], precision: {good, judged, interval}} = found;
  Object.assign($("slider"), {min: Math.floor(low * 20) / 20, max: Math.ceil(high * 20) / 20, value});
  const texts = {
    setting: found.setting, value: value.toFixed(3),
    yield: `${value < saved ? "about " : ""}${count(kept)}`, share: `of ${count(total)} (${percent(kept / total)})`,
    precision: judged ? percent(good / judged) : "–",
    interval: judged ? `${good} of ${judged}; 95% interval ${interval.map(percent).join("–")}` : "judge some rows first",
    save: value === saved ? "This is the saved value" : `Save ${value} for ${found.source ?? "all sources"}`,
  };
  for (const [id, text] of Object.entries(texts)) $(id).textContent = text;
  $("save").disabled = value === saved;
  $("histogram").replaceChildren(...histogram.map((rows, at) => {
    const bar = element("div", low + (high - low) * (at + 0.5) / histogram.length >= value ? "passes" : "");
    bar.style.height = percent(rows / Math.max(...histogram));
    return bar;
  }));
  $("examples").replaceChildren(...found.examples.map(row => element("li", "",
    element("small", "", shownScore(row.score)),
    element("div", "", row.context && said(row.context, "context"), said(row.text)))));
}

// The whole page

async function open(subject) {
  const {project, kept, counts, verdicts} = await call("summary", {subject});
  Object.assign(state, {subject, value: null});
  $("project").textContent = project;
  document.title = `${project} · caifeng review`;
  for (const name of ["pair", "sentence"]) {
    $(name).ariaCurrent = String(name === subject);
    $(name).querySelector("small").textContent = count(kept[name]);
  }
  for (const name of ["source", "reason"]) {
    const chosen = $(name).value, options = counts[name].map(([one, rows]) => new Option(`${one} (${count(rows)})`, one));
    $(name).replaceChildren($(name).options[0], ...options);
    $(name).value = options.some(option => option.value === chosen) ? chosen : "";
  }
  showTally(verdicts);
  await loadRows(true);
  refreshOutlook(0);
  return kept;
}

for (const id of FILTERS) {
  $(id).addEventListener("change", () => {
    if (id === "reason" && $("reason").value) $("fate").value = "dropped";
    if (id === "fate" && $("fate").value !== "dropped") $("reason").value = "";
    if (id === "source") refreshOutlook(0);
    if ($(id).matches("select")) $(id).blur();  // so that the keys work again
    enqueue(() => loadRows(true));
  });
}
let searchTimer;
$("search").addEventListener("input", () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(() => enqueue(() => loadRows(true)), 200);
});
$("filters").addEventListener("keydown", event => {
  if (["Enter", "Escape"].includes(event.key) && !event.isComposing) event.target.blur();
});
$("slider").addEventListener("input", () => {
  state.value = Number($("slider").value);
  $("value").textContent = state.value.toFixed(3);
  refreshOutlook(80);
});
const onClick = (id, action) => $(id).addEventListener("click", () => enqueue(action));
onClick("pair", () => open("pair"));
onClick("sentence", () => open("sentence"));
onClick("more", () => loadRows(false));
onClick("save", async () => {
  tell("Saving, and judging the rows again…");
  await call("save", sliderScope());
  await open(state.subject);
  tell("Saved in caifeng.toml.");
});
onClick("export", async () => {
  tell("Exporting…");
  const {sentences, pairs} = await call("export");
  await open(state.subject);
  tell(`Exported ${count(sentences)} sentences and ${count(pairs)} pairs.`);
});
enqueue(async () => (await open("pair")).pair || open("sentence"));
