// What a reader does with the report. ../html.rs writes the pages beside this file.
const { pathToFileURL } = require("url");
const { test: base, expect } = require("@playwright/test");

const REFUND = "tests/test_pay.py::test_refund";

// Every test also checks that its page asked for nothing but itself, and raised no error.
const test = base.extend({
  open: async ({ page }, use) => {
    const surprises = [];
    page.on("request", (request) => request.isNavigationRequest() || surprises.push(request.url()));
    page.on("pageerror", (error) => surprises.push(error.message));
    page.on("console", (message) => surprises.push(message.text()));
    await use((name) => page.goto(pathToFileURL(`${__dirname}/${name}.html`).href));
    expect(surprises).toEqual([]);
  },
});

const names = (page) => page.locator(".row .test button");
const header = (page, name) => page.getByRole("columnheader", { name });

test("sorts by a column, both ways, with blanks last", async ({ page, open }) => {
  await open("shop");
  await expect(page.locator("td.verdict")).toHaveText(["broken", ...Array(5).fill("flaky"), "suspect", "fixed"]);
  await header(page, "Fails").getByRole("button").click();
  await expect(page.locator("td.failures")).toHaveText([/^12\//, /^7\//, /^6\//, /^6\//, /^4\//, /^4\//, /^3\//, /^2\//]);
  await header(page, "Fails").getByRole("button").click();
  await expect(header(page, "Fails")).toHaveAttribute("aria-sort", "ascending");
  await expect(names(page).first()).toContainText("test_tags");
  await expect(page.locator("#heat button").first()).toContainText("test_tags");
  await header(page, "Owner").getByRole("button").dblclick();
  await expect(page.locator("td.owner")).toHaveText(["@shop/stock", "@shop/stock", "@shop/search", "@shop/payments", "", "", "", ""]);
});

test("filters by words and by verdict", async ({ page, open }) => {
  await open("shop");
  await page.getByRole("searchbox").fill("@SHOP/stock  release");
  await expect(names(page)).toHaveText(["tests/test_stock.py::test_release"]);
  await page.getByRole("button", { name: "broken" }).click();
  await expect(page.locator("#shown")).toHaveText("No test matches.");
  await page.getByRole("searchbox").fill("");
  await expect(names(page)).toHaveText(["tests/test_tax.py::test_rounding"]);
  await expect(page.locator("#heat button")).toHaveCount(1);
});

test("goes from the filter to a copied command by keyboard", async ({ page, context, open }) => {
  await context.grantPermissions(["clipboard-read", "clipboard-write"]);
  await open("shop");
  await page.keyboard.type("/flaky");
  for (const key of ["Enter", "End", "Home", "ArrowDown", "ArrowDown", "Enter"]) await page.keyboard.press(key);
  await expect(names(page).nth(2)).toHaveAttribute("aria-expanded", "true");
  await expect(page.locator(".open")).toContainText("Confirmed by experiment: order-dependency");
  for (const key of ["Tab", "Enter"]) await page.keyboard.press(key);
  await expect(page.getByRole("button", { name: "Copied" })).toBeFocused();
  expect(await page.evaluate(() => navigator.clipboard.readText())).toMatch(/^pytest -q \S+test_adds \S+test_starts_empty$/);
  for (const key of ["Shift+Tab", "Space"]) await page.keyboard.press(key);
  await expect(page.locator(".open")).toHaveCount(0);
});

test("reads the heat map and the trend by keyboard", async ({ page, open }) => {
  await open("shop");
  await page.locator(".bars").first().press("ArrowLeft");
  await expect(page.locator(".figure output").first()).toHaveText("2026-03-20: 33% (1 of 3 runs had a flake)");
  await page.locator("#heat button").nth(1).press("ArrowLeft");
  await expect(page.locator("#cell")).toContainText("failed · Run 59 · 2026-03-21 11:00");
  await page.keyboard.press("ArrowDown");
  await expect(page.locator("#cell")).toContainText("passed · Run 59");
  for (const key of ["ArrowUp", "Enter"]) await page.keyboard.press(key);
  await expect(names(page).nth(1)).toBeFocused();
  for (const words of ["@shop/payments", "Quarantined until 2099-02-01", "ConnectionResetError", "windows", "Hypothesis"]) {
    await expect(page.locator(".open")).toContainText(words);
  }
});

test("keeps hostile names as text", async ({ page, open }) => {
  const hostile = require("./hostile.json");
  await open("hostile");
  expect((await names(page).allTextContents()).sort()).toEqual([...hostile].sort());
  for (const name of await names(page).all()) await name.click();
  await expect(page.locator(".open pre:not(.command)")).toHaveText(hostile.map(() => hostile.join("\n")));
  await expect(page.locator("img, link, a")).toHaveCount(0);
  expect(await page.evaluate(() => window.ran)).toBeUndefined();
});

test("draws 1,000 flaky tests a page at a time, and searches them all", async ({ page, open }) => {
  await open("crowd");
  await expect(page.locator("#shown")).toHaveText("Showing 25 of 1000");
  await page.getByRole("searchbox").fill("test_989");
  await expect(names(page)).toHaveText(["tests/test_19.py::test_989"]);
  await page.getByRole("searchbox").fill("");
  await page.locator("#all").click();
  await expect(names(page)).toHaveCount(1000);
  await expect(names(page).nth(25)).toBeFocused();
  await expect(page.locator("#heat svg")).toHaveCount(1000);
});

test("follows the system's light or dark, and the button", async ({ page, open }) => {
  const [light, dark] = ["rgb(245, 246, 248)", "rgb(15, 18, 23)"];
  await open("shop");
  await expect(page.locator("html")).toHaveCSS("background-color", light);
  await page.emulateMedia({ colorScheme: "dark" });
  await expect(page.locator("html")).toHaveCSS("background-color", dark);
  await page.locator("#theme").click();
  await expect(page.locator("html")).toHaveCSS("background-color", light);
});

test("needs no sideways scrolling at any width", async ({ page, open }) => {
  await open("shop");
  await names(page).nth(1).click();
  for (const width of [360, 621, 941, 1151]) {
    await page.setViewportSize({ width, height: 800 });
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(width);
  }
});

test("says what a clean result could have missed", async ({ page, open }) => {
  await open("clean");
  await expect(page.getByText("2 clean runs rule out rates above 78%")).toBeVisible();
  await expect(page.locator("#ranking")).toBeHidden();
});

test.describe("where scripts are blocked", () => {
  test.use({ javaScriptEnabled: false });

  test("shows the text report", async ({ page, open }) => {
    await open("shop");
    await expect(page.getByRole("cell", { name: REFUND })).toBeVisible();
    await expect(page.getByRole("searchbox")).toBeHidden();
  });
});

test("compares a period with the one before, and marks a quiet test", async ({ page, open }) => {
  await open("weeks");
  await expect(page.locator("#changes")).toContainText("CI minutes");
  await expect(page.locator("#changes table").first().getByRole("row").nth(1)).toContainText("@shop/pay");
  await page.getByRole("searchbox").fill("quiet");
  await expect(names(page)).toHaveText(["fixed.py::test"]);
});
