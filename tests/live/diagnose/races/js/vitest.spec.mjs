import { it } from "vitest";
import race from "./race.cjs";

it("saves", race);
