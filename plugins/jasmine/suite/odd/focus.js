fit("adds", () => {}); it("pays", () => {});
