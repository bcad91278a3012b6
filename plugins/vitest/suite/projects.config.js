export default { test: { projects: ["packages/*"] } };
