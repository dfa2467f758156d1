"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const findings = data.Findings ?? [];
const byId = id => document.getElementById(id);
const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const abridged = (text, most) => text.length > most ? text.slice(0, most - 1) + "…" : text;

// Strings among the children become text nodes, so no name is ever read as markup.
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function button(properties, content, ...children) {
  const element = make("button", {type: "button", ...properties}, ...children);
  element.addEventListener("click", () => {
    show(element, content());
    element.scrollIntoView({block: "nearest"});
  });
  return element;
}

// show opens the panel, or closes it if there is no content.
function show(origin, content) {
  document.querySelector(".chosen")?.classList.remove("chosen");
  origin?.classList.add("chosen");
  byId("detail").replaceChildren(...content);
  byId("panel").hidden = !content.length;
  byId("panel").scrollTop = 0;
}

function closePanel() {
  const origin = document.querySelector(".chosen");
  show(null, []);
  origin?.focus();
}

// Indented lines are commands or lists.
function prose(text, lead = "") {
  return text.split(/\n(?! )|(?<=^[^ ].*)\n/m).map((part, i) =>
    part.startsWith(" ") ? make("pre", {tabIndex: -1}, part.replace(/^ {1,2}/gm, "")) : make("p", {}, ...(i === 0 && lead ? [make("b", {}, lead)] : []), part));
}

function article(finding) {
  const heading = make("h3", {}, `${finding.severity} ${finding.code}: ${abridged(finding.subject, 300)}`);
  return make("article", {className: finding.severity}, heading, ...prose(finding.message), ...(finding.fix ? prose(finding.fix, "Fix: ") : []));
}

// A hostlist is cut after a comma, so that no half of a number is shown.
function abridgedList(list, most) {
  const cut = list.lastIndexOf(",", most - 2);
  return list.length > most && cut > 0 ? list.slice(0, cut + 1) + "…" : abridged(list, most);
}

const hostlist = hosts => make("pre", {}, abridgedList(hosts.List, 4000));
const groupName = index => `G${index + 1}`;

const groupOf = new Map();
data.Groups.forEach((group, index) => group.Hosts.Names.forEach(name => groupOf.set(name, index)));
const excluded = new Set(data.Exclude.Names);
const allNames = [...new Set([...groupOf.keys(), ...excluded])];

const standsOut = new Set(findings.filter(finding => finding.severity !== "info").flatMap(finding => finding.Hosts ?? []));

function stateOf(group) {
  if (group.Excluded) {
    return group.Excluded === group.Hosts.Names.length ? "excluded" : `${group.Excluded} excluded`;
  }
  return group.Findings.length ? "stands out" : "usable";
}

function groupDetail(index) {
  const group = data.Groups[index];
  const own = group.Findings.map(i => article(findings[i]));
  return [make("h2", {}, `${groupName(index)}: ${count(group.Hosts.Names.length, "host")}, ${stateOf(group)}`), hostlist(group.Hosts),
    ...(own.length ? own : [make("p", {}, "No finding is about these hosts.")])];
}

function cellTitle(from, to, cell) {
  const leftOut = [...new Set([from, to])].filter(index => data.Groups[index].Excluded).map(groupName);
  let but = cell.Causes?.length ? ", with a warning" : "";
  if (leftOut.length) {
    but = `, but ${leftOut.join(" and ")} ${leftOut.length > 1 ? "are" : "is"} excluded`;
  }
  return `${groupName(from)} to ${groupName(to)}: ${cell.Verdict}${cell.Verdict === "reachable" ? but : ""}`;
}

function cellDetail(from, to, cell) {
  const blamed = (cell.Findings ?? []).map(i => article(findings[i]));
  const pair = [make("p", {}, `For example, ${cell.Summary}.`), ...(cell.Causes ?? []).map(article)];
  return [make("h2", {}, cellTitle(from, to, cell)),
    ...(blamed.length ? [...blamed, make("details", {}, make("summary", {}, "What one pair of them shows"), ...pair)] : pair)];
}

const findingsOf = hosts => findings.filter(finding => finding.Hosts?.some(name => hosts.has(name))).slice(0, 20).map(article);

function hostsDetail(names) {
  const leftOut = names.filter(name => excluded.has(name)).length;
  return [make("h2", {}, `${count(names.length, "host")}, ${leftOut ? leftOut.toLocaleString("en") : "none"} excluded`), ...findingsOf(new Set(names))];
}

function hostDetail(name) {
  const usable = standsOut.has(name) ? "It stands out, but is usable." : "It is usable.";
  const state = excluded.has(name) ? "It is excluded." : usable;
  const place = groupOf.has(name) ? `It is in ${groupName(groupOf.get(name))}.` : "It was not judged.";
  const ports = (data.Rails ?? []).flatMap(rail =>
    (rail.Odd ?? []).filter(odd => odd.Hosts.Names.includes(name)).map(odd => `${rail.Port}: ${odd.State}`));
  return [make("h2", {}, name), make("p", {}, `${state} ${place}`), ...(ports.length ? [make("pre", {}, ports.join("\n"))] : []), ...findingsOf(new Set([name]))];
}

function railDetail(rail, odd) {
  return [make("h2", {}, `${rail.Port}: ${odd.State}`), hostlist(odd.Hosts), make("p", {}, `The usual port has: ${rail.Usual}.`), ...findingsOf(new Set(odd.Hosts.Names))];
}

function mapCell(from, to, cell) {
  if (!cell) {
    return make("span", {className: "mark none", title: "one host, so no pair"}, "·");
  }
  const doubtful = cell.Causes?.length || data.Groups[from].Excluded || data.Groups[to].Excluded;
  const look = cell.Verdict === "reachable" && doubtful ? "warned" : cell.Verdict;
  const title = cellTitle(from, to, cell);
  return button({className: `mark ${look}`, title, ariaLabel: title, tabIndex: -1}, () => cellDetail(from, to, cell),
    {reachable: "✓", warned: "!", unreachable: "✕", unknown: "?"}[look]);
}

function drawMap() {
  const heading = make("tr", {}, make("td", {className: "name"}), make("td", {colSpan: 2, className: "wide"}), ...data.Mapped.map(index => make("th", {scope: "col"}, groupName(index))));
  const rows = data.Mapped.map((from, row) => {
    const group = data.Groups[from];
    const codes = group.Findings.map(i => findings[i].code).join(", ");
    return make("tr", {},
      make("th", {scope: "row", className: "name"}, button({tabIndex: -1}, () => groupDetail(from),
        make("b", {}, groupName(from)), " ",
        make("span", {className: `state ${group.Excluded ? "excluded" : "usable"}`}, stateOf(group)), " ",
        make("span", {className: "wide"}, abridgedList(group.Hosts.List, 20)),
        make("span", {className: "narrow"}, codes || count(group.Hosts.Names.length, "host")))),
      make("th", {className: "count wide"}, group.Hosts.Names.length.toLocaleString("en")),
      make("th", {className: "codes wide", title: codes}, abridged(codes, 22)),
      ...data.Mapped.map((to, column) => make("td", {}, mapCell(from, to, data.Cells[row][column]))));
  });
  byId("map").append(make("thead", {}, heading), make("tbody", {}, ...rows));
  const unmapped = data.Groups.length - data.Mapped.length;
  byId("unmapped").textContent = unmapped ? `The map leaves out ${count(unmapped, "smaller group")}. The search finds their hosts.` : "";
}

// The map is one stop for Tab, and the arrow keys move inside it.
function steerMap() {
  const rows = [...byId("map").tBodies[0].rows].map(row => [...row.querySelectorAll("button, .mark")]);
  let stop = rows[0][0];
  stop.tabIndex = 0;
  byId("map").addEventListener("focusin", event => {
    stop.tabIndex = -1;
    stop = event.target;
    stop.tabIndex = 0;
  });
  byId("map").addEventListener("keydown", event => {
    const step = {ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1]}[event.key];
    if (!step) {
      return;
    }
    event.preventDefault();
    let row = rows.findIndex(cells => cells.includes(stop));
    let column = rows[row].indexOf(stop);
    do {
      row += step[0];
      column += step[1];
    } while (rows[row]?.[column]?.tagName === "SPAN");
    rows[row]?.[column]?.focus();
  });
}

// Where the browser denies the clipboard, the list is selected for the user to copy.
function copyButton({Label, Text}) {
  const element = make("button", {type: "button", className: "chip", ariaLive: "polite"}, Label);
  element.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(Text);
      element.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(document.querySelector("#exclude code"));
      element.textContent = "Selected: press Ctrl+C";
    }
  });
  element.addEventListener("blur", () => element.replaceChildren(Label));
  return element;
}

function drawRails() {
  const most = 12;
  const rows = (data.Rails ?? []).map(rail => {
    const odd = rail.Odd ?? [];
    const chips = odd.slice(0, most).map(state =>
      button({className: "chip"}, () => railDetail(rail, state), make("b", {}, state.Hosts.Names.length.toLocaleString("en")), " ", abridged(state.State, 44)));
    return make("tr", {}, make("th", {scope: "row"}, make("b", {}, rail.Port)),
      make("td", {}, make("b", {}, rail.Alike.toLocaleString("en")), " ", rail.Usual),
      make("td", {}, ...(odd.length ? chips : ["none"]), odd.length > most ? `and ${odd.length - most} more` : ""));
  });
  const heading = make("tr", {}, ...["Port", "Hosts with the usual port", "Others"].map(text => make("th", {scope: "col"}, text)));
  byId("rails").append(make("thead", {}, heading), make("tbody", {}, ...rows));
  byId("rail-section").hidden = !rows.length;
}

function drawFindings() {
  const most = 200;
  byId("findings").append(...(findings.length ? findings.slice(0, most).map(article) : [make("p", {}, "There are none.")]));
  if (findings.length > most) {
    byId("findings").append(make("p", {}, `And ${count(findings.length - most, "more finding")}. The search finds those of any host.`));
  }
}

// expand returns the names of a hostlist such as a[01-03,7],b. It stops at a million.
function expand(list) {
  const most = 1e6;
  const names = [];
  for (const [term] of list.matchAll(/(?:[^\s,[]|\[[^\]]*\]?)+/g)) {
    let heads = [""];
    for (const [text, spans] of term.matchAll(/\[([^\]]*)\]?|[^[]+/g)) {
      const next = [];
      for (const span of spans?.split(",") ?? []) {
        const [, first, last = first] = span.trim().match(/^(\d{1,15})(?:-(\d{1,15}))?$/) ?? [];
        for (let n = Number(first); n <= Number(last) && heads.length && names.length + next.length < most; n++) {
          heads.forEach(head => next.push(head + String(n).padStart(first.length, "0")));
        }
      }
      heads = spans === undefined ? heads.map(head => head + text) : next;
    }
    heads.forEach(name => names.push(name));
  }
  return names;
}

// find takes a name, a part of one, or a hostlist as the page and the command print them.
function find(text) {
  const query = text.trim().toLowerCase();
  const containing = query ? allNames.filter(name => name.toLowerCase().includes(query)) : [];
  if (containing.length || !query) {
    return {names: containing, absent: 0, exact: containing.find(name => name.toLowerCase() === query)};
  }
  const listed = new Set(expand(query.replace(/^.*--exclude=|['"…]|\.\.\..*$/g, "")));
  const names = allNames.filter(name => listed.has(name.toLowerCase()));
  return {names, absent: listed.size - names.length};
}

function search() {
  const most = 12;
  const {names, absent, exact} = find(byId("search").value);
  const chips = names.slice(0, most).map(name => button({className: "chip"}, () => hostDetail(name), excluded.has(name) ? "✕ " : "", name));
  const notes = [];
  if (names.length > most) {
    notes.push(`and ${(names.length - most).toLocaleString("en")} more.`);
  }
  if (names.length && absent > 0) {
    notes.push(`The fleet lacks ${count(absent, "name")} of the list.`);
  }
  if (!names.length && byId("search").value.trim()) {
    notes.push("No host has such a name.");
  }
  byId("matches").replaceChildren(...chips, ...(notes.length ? [notes.join(" ")] : []));
  if (exact !== undefined || names.length === 1) {
    show(null, hostDetail(exact ?? names[0]));
  } else {
    show(null, names.length ? hostsDetail(names) : []);
  }
}

drawMap();
steerMap();
drawRails();
drawFindings();
byId("copies")?.append(...data.Copies.map(copyButton));
byId("search").addEventListener("input", search);
byId("close").addEventListener("click", closePanel);
document.addEventListener("keydown", event => event.key === "Escape" && closePanel());
// On a narrow screen the panel would cover the map.
if (matchMedia("(min-width: 901px)").matches) {
  ["unreachable", "unknown", "warned"].map(look => document.querySelector(`#map button.${look}`)).find(Boolean)?.click();
  scrollTo(0, 0);
}
