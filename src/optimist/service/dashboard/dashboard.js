// Renders the bandits from the JSON routes. Text enters the page only as text nodes, never as markup.

const MAX_BANDITS_SHOWN = 12;
const MAX_ARMS_SHOWN = 12;
const ARM_COLOURS = [
  "#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9",
  "#7B52AB", "#8C6D31", "#B2182B", "#66A61E", "#1B4F72", "#D4C400",
];
const OTHER_ARMS_COLOUR = "#9AA0A6";

const getElement = (id) => document.getElementById(id);
const formatInteger = (value) => value.toLocaleString("en");
const formatNumber = (value) =>
  value === null ? "–" : value.toLocaleString("en", { maximumSignificantDigits: 4 });

function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

async function fetchJson(path) {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(path, { headers, signal: AbortSignal.timeout(60_000) });
  const body = await response.json();
  if (!response.ok) throw Object.assign(new Error(body.detail), { status: response.status });
  return body;
}

// The intervals share one scale. An unbounded end extends to the edge of that scale.
function createIntervalRenderer(arms) {
  const values = arms.flatMap((arm) => [arm.lower, arm.mean, arm.upper]).filter((value) => value !== null);
  const minimum = Math.min(...values);
  const range = Math.max(...values) - minimum || 1;
  const toPercentage = (value, edge) => `${value === null ? edge : 2 + (96 * (value - minimum)) / range}%`;
  return (arm, colour) => {
    const endpoints = { x1: toPercentage(arm.lower, 0), x2: toPercentage(arm.upper, 100), y1: 7, y2: 7 };
    const bar = createSvgElement("line", { ...endpoints, stroke: colour, "stroke-width": 8, opacity: 0.35 });
    const svg = createSvgElement("svg", { class: "interval", "aria-hidden": true }, bar);
    if (arm.mean !== null) {
      svg.append(createSvgElement("circle", { cx: toPercentage(arm.mean), cy: 7, r: 4.5, fill: colour }));
    }
    return svg;
  };
}

function renderArmTable(status) {
  const renderInterval = createIntervalRenderer(status.arms);
  const intervalTitle = `${formatNumber(100 * status.confidence)}% interval`;
  const titles = ["Arm", "Pulls", "Pending", "Mean", intervalTitle, ""];
  const rows = status.arms.map((arm, index) => {
    const swatch = createElement("span", "swatch");
    swatch.style.background = ARM_COLOURS[index];
    const nameCell = createElement("td", "", swatch, createElement("bdi", "arm", arm.arm), arm.active ? "" : " (retired)");
    nameCell.title = arm.arm;
    const lower = arm.lower === null ? "−∞" : formatNumber(arm.lower);
    const upper = arm.upper === null ? "∞" : formatNumber(arm.upper);
    const cells = [
      formatInteger(arm.pulls),
      formatInteger(arm.pending),
      formatNumber(arm.mean),
      `${lower} to ${upper}`,
      renderInterval(arm, ARM_COLOURS[index]),
    ].map((content) => createElement("td", "", content));
    return createElement("tr", arm.active ? "" : "retired", nameCell, ...cells);
  });
  const headerRow = createElement("tr", "", ...titles.map((title) => createElement("th", "", title)));
  return createElement("div", "scroll", createElement("table", "", headerRow, ...rows));
}

function renderTicks(orientation, labels) {
  return createElement("div", `ticks ${orientation}`, ...labels.map((label) => createElement("span", "", label)));
}

// One stacked column per period. Every period has the same number of decisions.
function renderTrafficChart(arms, periods) {
  const segments = periods.flatMap((period, x) => {
    const shareByArm = new Map(period.arms.map(({ arm, share }) => [arm, share]));
    let stackHeight = 0;
    return arms.filter((arm) => shareByArm.has(arm.arm)).map((arm) => {
      const height = shareByArm.get(arm.arm);
      stackHeight += height;
      const tooltip = createSvgElement("title", {}, `${arm.arm}: ${Math.round(100 * height)}%`);
      const fill = ARM_COLOURS[arms.indexOf(arm)];
      return createSvgElement("rect", { x, y: 1 - stackHeight, width: 1, height, fill }, tooltip);
    });
  });
  const background = createSvgElement(
    "rect",
    { width: periods.length, height: 1, fill: OTHER_ARMS_COLOUR },
    createSvgElement("title", {}, "Other arms"),
  );
  const svgAttributes = {
    class: "traffic",
    role: "img",
    "aria-label": "Share of traffic",
    viewBox: `0 0 ${periods.length} 1`,
    preserveAspectRatio: "none",
    "shape-rendering": "crispEdges",
  };
  const svg = createSvgElement("svg", svgAttributes, background, ...segments);
  const tickIndices = new Set([0, periods.length >> 1, periods.length - 1]);
  const timeLabels = [...tickIndices].map((index) => new Date(1000 * periods[index].time).toLocaleString());
  return createElement("div", "chart", renderTicks("vertical", ["100%", "50%", "0%"]), svg, renderTicks("horizontal", timeLabels));
}

function renderVerdict(status) {
  if (status.winner !== null) {
    return createElement("p", "verdict has-winner", "Winner: ", createElement("bdi", "", status.winner));
  }
  const verdict = createElement("p", "verdict", "No winner yet");
  if (status.pulls) verdict.append(". Best so far: ", createElement("bdi", "", status.best_arm));
  return verdict;
}

function renderCardContent(status, periods) {
  const summary = [`policy ${status.policy}`, `${formatInteger(status.pulls)} pulls`, `${formatInteger(status.pending)} pending`];
  if (status.minimize) summary.push("lower is better");
  if (status.arm_count > status.arms.length) {
    summary.push(`the ${status.arms.length} most played of ${formatInteger(status.arm_count)} arms`);
  }
  const content = [createElement("p", "muted", summary.join(" · ")), renderVerdict(status), renderArmTable(status)];
  if (periods.length) {
    content.push(createElement("h3", "", "Share of traffic over time"), renderTrafficChart(status.arms, periods));
  }
  return content;
}

async function loadCard(name) {
  const title = createElement("h2", "", name);
  try {
    const status = await fetchJson(`bandits/${name}?limit=${MAX_ARMS_SHOWN}`);
    const { periods } = await fetchJson(`bandits/${name}/traffic`);
    return createElement("section", "", title, ...renderCardContent(status, periods));
  } catch (error) {
    return createElement("section", "", title, createElement("p", "failed", error.message));
  }
}

// Unchanged cards stay in the DOM, which preserves their text selection and scroll position.
function replaceChangedCards(cards) {
  const oldCards = [...getElement("bandits").children];
  if (oldCards.length !== cards.length) {
    getElement("bandits").replaceChildren(...cards);
    return;
  }
  cards.forEach((card, index) => {
    if (!card.isEqualNode(oldCards[index])) oldCards[index].replaceWith(card);
  });
}

function formatRemark(banditCount, matchCount) {
  if (!banditCount) return "There are no bandits yet. Create one with PUT /bandits/NAME, or with optimist live create.";
  if (matchCount > MAX_BANDITS_SHOWN) return `${formatInteger(matchCount - MAX_BANDITS_SHOWN)} more: find them by name.`;
  return "";
}

async function refreshPage() {
  const filter = getElement("filter");
  const names = (await fetchJson("bandits")).bandits.map((bandit) => bandit.name);
  const matchingNames = names.filter((name) => name.toLowerCase().includes(filter.value.toLowerCase()));
  replaceChangedCards(await Promise.all(matchingNames.slice(0, MAX_BANDITS_SHOWN).map(loadCard)));
  filter.hidden = names.length < 2 && !filter.value;
  getElement("remark").textContent = formatRemark(names.length, matchingNames.length);
}

function showRefreshResult(error) {
  const needsToken = [401, 403].includes(error?.status);
  const freshness = getElement("freshness");
  getElement("sign-in").hidden = !needsToken;
  freshness.className = error ? "failed" : "";
  if (needsToken) freshness.textContent = "This needs the admin token.";
  else if (error) freshness.textContent = `Not up to date: ${error.message}`;
  else freshness.textContent = `Updated ${new Date().toLocaleTimeString()}`;
}

let requestRefresh = () => {};

getElement("filter").addEventListener("input", () => requestRefresh());
document.addEventListener("visibilitychange", () => requestRefresh());
getElement("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", getElement("token").value.replace(/[^!-~]/g, ""));
  getElement("token").value = "";
  requestRefresh();
});

async function runRefreshLoop() {
  for (;;) {
    const startTime = performance.now();
    const refreshRequested = new Promise((resolve) => (requestRefresh = resolve));
    showRefreshResult(await refreshPage().catch((error) => error));
    // The status of a large bandit is slow to compute, so back off to avoid slowing its decisions.
    setTimeout(requestRefresh, Math.max(document.hidden ? 60_000 : 2000, 5 * (performance.now() - startTime)));
    await refreshRequested;
  }
}

runRefreshLoop();
