module.exports = (n) => (n < 0 ? -1 : 1);
