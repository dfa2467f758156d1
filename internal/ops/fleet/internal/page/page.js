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
  element.addEventListener("click", () => show(element, content()));
  return element;
}

function show(origin, content) {
  document.querySelector(".chosen")?.classList.remove("chosen");
  origin?.classList.add("chosen");
  byId("detail").replaceChildren(...content);
}

// Indented lines are commands or lists.
function prose(text, lead = "") {
  return text.split(/\n(?! )|(?<=^[^ ].*)\n/m).map((part, i) =>
    part.startsWith(" ") ? make("pre", {}, part.replace(/^ {1,2}/gm, "")) : make("p", {}, ...(i === 0 && lead ? [make("b", {}, lead)] : []), part));
}

function article(finding) {
  const heading = make("h3", {}, `${finding.severity} ${finding.code}: ${abridged(finding.subject, 300)}`);
  return make("article", {className: finding.severity}, heading, ...prose(finding.message), ...prose(finding.fix, "Fix: "));
}

const hostlist = hosts => make("pre", {}, abridged(hosts.List, 4000));
const groupName = index => `G${index + 1}`;

const groupOf = new Map();
data.Groups.forEach((group, index) => group.Hosts.Names.forEach(name => groupOf.set(name, index)));
const excluded = new Set(data.Exclude.Names);
const allNames = [...new Set([...groupOf.keys(), ...excluded])];

function groupDetail(index) {
  const group = data.Groups[index];
  const own = group.Findings.map(i => article(findings[i]));
  return [make("h2", {}, `${groupName(index)}: ${count(group.Hosts.Names.length, "host")}`), hostlist(group.Hosts),
    ...(own.length ? own : [make("p", {}, "No finding is about these hosts.")])];
}

function cellDetail(from, to, cell) {
  const blamed = [...new Set([from, to].flatMap(index => data.Groups[index].Findings))];
  return [
    make("h2", {}, `${groupName(from)} to ${groupName(to)}: ${cell.Verdict}`),
    make("p", {}, `For example, ${cell.Summary}.`),
    ...(cell.Causes ?? []).map(article),
    ...(blamed.length ? [make("h2", {}, "What the fleet shows about them")] : []),
    ...blamed.map(i => article(findings[i])),
  ];
}

function hostDetail(name) {
  const own = findings.filter(finding => finding.Hosts.includes(name));
  const state = excluded.has(name) ? "Leave it out." : "It is usable.";
  const place = groupOf.has(name) ? `It is in ${groupName(groupOf.get(name))}.` : "It was not judged.";
  const ports = (data.Rails ?? []).flatMap(rail =>
    (rail.Odd ?? []).filter(odd => odd.Hosts.Names.includes(name)).map(odd => `${rail.Port}: ${odd.State}`));
  return [make("h2", {}, name), make("p", {}, `${state} ${place}`), ...(ports.length ? [make("pre", {}, ports.join("\n"))] : []), ...own.map(article)];
}

function railDetail(rail, odd) {
  const hosts = new Set(odd.Hosts.Names);
  const own = findings.filter(finding => finding.Hosts.some(name => hosts.has(name)));
  return [make("h2", {}, `${rail.Port}: ${odd.State}`), hostlist(odd.Hosts), make("p", {}, `The usual port has: ${rail.Usual}.`), ...own.slice(0, 20).map(article)];
}

function mapCell(from, to, cell) {
  if (!cell) {
    return make("span", {className: "mark none", title: "one host, so no pair"}, "·");
  }
  const look = cell.Verdict === "reachable" && cell.Causes?.length ? "warned" : cell.Verdict;
  const title = `${groupName(from)} to ${groupName(to)}: ${cell.Verdict}${look === "warned" ? ", with a warning" : ""}`;
  return button({className: `mark ${look}`, title, ariaLabel: title}, () => cellDetail(from, to, cell),
    {reachable: "✓", warned: "!", unreachable: "✕", unknown: "?"}[look]);
}

function drawMap() {
  const heading = make("tr", {}, make("td", {colSpan: 3}), ...data.Mapped.map(index => make("th", {scope: "col"}, groupName(index))));
  const rows = data.Mapped.map((from, row) => {
    const group = data.Groups[from];
    const codes = group.Findings.map(i => findings[i].code).join(", ");
    return make("tr", {},
      make("th", {scope: "row"}, button({}, () => groupDetail(from), make("b", {}, groupName(from)), " ", abridged(group.Hosts.List, 24))),
      make("th", {className: "count"}, group.Hosts.Names.length.toLocaleString("en")),
      make("th", {className: "codes", title: codes}, abridged(codes, 22)),
      ...data.Mapped.map((to, column) => make("td", {}, mapCell(from, to, data.Cells[row][column]))));
  });
  byId("map").append(make("thead", {}, heading), make("tbody", {}, ...rows));
  const unmapped = data.Groups.length - data.Mapped.length;
  byId("unmapped").textContent = unmapped ? `The map leaves out ${count(unmapped, "smaller group")}. The search finds their hosts.` : "";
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

function search() {
  const most = 24;
  const query = byId("search").value.trim().toLowerCase();
  const matches = query ? allNames.filter(name => name.toLowerCase().includes(query)) : [];
  const chips = matches.slice(0, most).map(name => button({className: "chip"}, () => hostDetail(name), excluded.has(name) ? "✕ " : "", name));
  const rest = matches.length > most ? `and ${(matches.length - most).toLocaleString("en")} more` : "";
  byId("matches").replaceChildren(...chips, query && !matches.length ? "No host has such a name." : rest);
  const only = matches.length === 1 ? matches[0] : matches.find(name => name.toLowerCase() === query);
  if (only !== undefined) {
    show(null, hostDetail(only));
  }
}

drawMap();
drawRails();
drawFindings();
byId("search").addEventListener("input", search);
const first = document.querySelector("#map button.unreachable") ?? document.querySelector("#map button.unknown") ??
  document.querySelector("#map button.warned") ?? document.querySelector("#map button");
first.click();
