module.exports = { testDir: "e2e", retries: 1, workers: 1, projects: [{ name: "desktop" }, { name: "small phone" }] };
