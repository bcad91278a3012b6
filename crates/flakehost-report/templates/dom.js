// The page's data, and the parts that stand alone. Text enters the page only as text nodes.

/** @param {string} selector @returns {HTMLElement} */
function part(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** @type {Data} */
const data = JSON.parse(part("#data").textContent ?? "");

/**
 * The place in a list to which an arrow key, Home or End leads.
 * @param {KeyboardEvent} event @param {number} at @param {number} length @param {string[]} arrows Back, then forth.
 */
function stepped(event, at, length, [back, forth]) {
  const to = { [back]: at - 1, [forth]: at + 1, Home: 0, End: length - 1 }[event.key];
  if (to === undefined || event.altKey || event.ctrlKey || event.metaKey) return undefined;
  event.preventDefault();
  return Math.max(0, Math.min(length - 1, to));
}

/** Lets the up and down arrows move among some buttons. @param {HTMLElement} list @param {string} selector */
function walkable(list, selector) {
  list.addEventListener("keydown", (event) => {
    const buttons = /** @type {HTMLElement[]} */ ([...list.querySelectorAll(selector)]);
    const at = buttons.findIndex((button) => button === event.target);
    if (at >= 0) buttons[stepped(event, at, buttons.length, ["ArrowUp", "ArrowDown"]) ?? -1]?.focus();
  });
}

/** Puts a button beside each command. @param {ParentNode} within */
function addCopyButtons(within) {
  for (const command of within.querySelectorAll("pre.command")) {
    const button = make("button", { type: "button", ariaLive: "polite" }, "Copy");
    button.onclick = async () => {
      try {
        await navigator.clipboard.writeText(command.textContent ?? "");
        button.textContent = "Copied";
      } catch {
        // A page served over plain HTTP has no clipboard.
        getSelection()?.selectAllChildren(command);
        button.textContent = "Selected";
      }
    };
    button.onblur = () => (button.textContent = "Copy");
    const row = make("div", { className: "copyable" });
    command.replaceWith(row);
    row.append(command, button);
  }
}

/** Shows the figure of the bar that the pointer or the arrow keys are on. @param {HTMLElement} chart */
function makeReadable(chart) {
  const bars = [...chart.children];
  const output = /** @type {HTMLElement} */ (chart.nextElementSibling?.querySelector("output"));
  let current = -1;
  /** @param {number} at */
  const read = (at) => {
    current = at;
    bars.forEach((bar, index) => bar.classList.toggle("read", index === at));
    output.textContent = bars[at]?.ariaLabel ?? "";
  };
  bars.forEach((bar, at) => bar.addEventListener("pointerenter", () => read(at)));
  chart.onpointerleave = chart.onblur = () => read(-1);
  chart.onfocus = () => read(current < 0 ? bars.length - 1 : current);
  chart.onkeydown = (event) => read(stepped(event, current, bars.length, ["ArrowLeft", "ArrowRight"]) ?? current);
}

part("#theme").onclick = () => {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
};
for (const chart of document.querySelectorAll("div.bars")) makeReadable(/** @type {HTMLElement} */ (chart));
