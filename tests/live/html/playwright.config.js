// One worker on the installed Chromium, with its own background traffic off. The waits allow for a busy machine.
const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"];

module.exports = {
  workers: 1,
  timeout: 180_000,
  expect: { timeout: 30_000 },
  reporter: "list",
  use: { viewport: { width: 1400, height: 900 }, launchOptions: { executablePath: process.env.CHROMIUM, args } },
};
