//! Narrows a list of leaks to the few that must be put back, in few runs when the likeliest come first.

use std::collections::{BTreeSet, HashMap};

use flakehost_plugin::leak::Leak;

/// More separate things than this are no answer.
const MOST_SUSPECTS: usize = 4;
/// When this many parts of one container are needed, it is named instead.
const MOST_PARTS: usize = 3;
/// How many leaks are left out because putting them back breaks the test in another way.
const MOST_HARMFUL: usize = 3;

/// What putting something back did.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    None,
    /// The test ended as it does alone.
    Undone,
    /// It failed in a new way, or had no result.
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Suspect<'a> {
    One(&'a Leak),
    /// A container, and one of its parts.
    All(&'a str, &'a Leak),
}

pub struct Found<'a> {
    pub suspects: Vec<Suspect<'a>>,
    /// What was asked for in the run that showed them to be enough.
    pub names: Vec<String>,
}

type Trial<'t, E> = &'t mut dyn FnMut(&[String]) -> Result<Effect, E>;

struct Narrowing<'a, 't, E> {
    leaks: &'a [Leak],
    trial: Trial<'t, E>,
    known: HashMap<Vec<String>, Effect>,
}

/// The least that `trial` must put back, given by name, for the leaks to be undone.
pub fn least<'a, E>(leaks: &'a [Leak], trial: Trial<E>) -> Result<Option<Found<'a>>, E> {
    let mut narrowing = Narrowing { leaks, trial, known: HashMap::from([(Vec::new(), Effect::None)]) };
    let Some(mut rest) = narrowing.enough()? else { return Ok(None) };
    let (mut needed, mut suspects) = (Vec::new(), Vec::new());
    while narrowing.effect(&needed, &[])? != Effect::Undone {
        rest.truncate(narrowing.shortest(&rest, &needed, |effect| effect == Effect::Undone)?);
        let Some(leak) = rest.pop() else { return Ok(None) };
        needed.push(leak);
        let is_in = |leak: &Leak, container: &String| leak.within.contains(container);
        let parts = |container| suspects.iter().filter(move |it: &&Suspect| is_in(it.leak(), container)).count();
        if let Some(container) = leak.within.iter().find(|&container| parts(container) + 1 >= MOST_PARTS) {
            needed.extend(rest.extract_if(.., |leak| is_in(leak, container)));
            suspects.retain(|suspect| !is_in(suspect.leak(), container));
            suspects.push(Suspect::All(container, leak));
        } else {
            suspects.push(Suspect::One(leak));
        }
        if suspects.len() > MOST_SUSPECTS {
            return Ok(None);
        }
    }
    suspects.reverse();
    Ok(Some(Found { suspects, names: narrowing.names(&needed) }))
}

impl<'a> Suspect<'a> {
    fn leak(&self) -> &'a Leak {
        let (Self::One(leak) | Self::All(_, leak)) = *self;
        leak
    }
}

impl<'a, E> Narrowing<'a, '_, E> {
    /// Some leaks that are undone when all are put back.
    fn enough(&mut self) -> Result<Option<Vec<&'a Leak>>, E> {
        let mut all: Vec<&Leak> = self.leaks.iter().collect();
        for _ in 0..=MOST_HARMFUL {
            let length = match all.get(..1) {
                Some(first) if self.effect(first, &[])? == Effect::Undone => 1,
                _ => match self.effect(&all, &[])? {
                    Effect::None => break,
                    Effect::Undone => all.len(),
                    Effect::Other => self.shortest(&all, &[], |effect| effect != Effect::None)?,
                },
            };
            if self.effect(&all[..length], &[])? == Effect::Undone {
                all.truncate(length);
                return Ok(Some(all));
            }
            all.remove(length - 1);
        }
        Ok(None)
    }

    /// The length of the shortest start of `leaks` that has the effect, beside `needed`. All of them have it.
    fn shortest(&mut self, leaks: &[&Leak], needed: &[&Leak], has: fn(Effect) -> bool) -> Result<usize, E> {
        let (mut short, mut long) = (0, leaks.len());
        while long - short > 1 {
            // The likeliest come first, so a cut is made nearer the start than the middle.
            let middle = ((short + 1) * long).isqrt().clamp(short + 1, long - 1);
            *(if has(self.effect(&leaks[..middle], needed)?) { &mut long } else { &mut short }) = middle;
        }
        Ok(long)
    }

    fn effect(&mut self, some: &[&Leak], more: &[&Leak]) -> Result<Effect, E> {
        let names = self.names(&[some, more].concat());
        if let Some(&effect) = self.known.get(&names) {
            return Ok(effect);
        }
        let effect = (self.trial)(&names)?;
        self.known.insert(names, effect);
        Ok(effect)
    }

    /// Their names, and those of the containers that hold no other leak. These reach a part whose name is random.
    fn names(&self, chosen: &[&Leak]) -> Vec<String> {
        let mut names: BTreeSet<&String> = chosen.iter().map(|leak| &leak.name).collect();
        let others = self.leaks.iter().filter(|leak| !names.contains(&leak.name));
        let shared: BTreeSet<&String> = others.flat_map(|leak| leak.within.iter().chain([&leak.name])).collect();
        names.extend(chosen.iter().flat_map(|leak| &leak.within).filter(|container| !shared.contains(container)));
        names.into_iter().cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use flakehost_plugin::leak::Kind;

    use super::*;

    /// Twenty variables, and then ten keys of one table.
    fn leaks() -> Vec<Leak> {
        let key = |at| {
            let mut leak = Leak::new(Kind::Variable, &format!("table[{at}]"));
            leak.within.push("table".into());
            leak
        };
        (0..20).map(|at| Leak::new(Kind::Variable, &format!("v{at}"))).chain((0..10).map(key)).collect()
    }

    /// The names found and the number of trials, when all of `needed` must be put back and `harmful` must not.
    fn search(needed: &[&str], harmful: &str) -> (Vec<String>, u32) {
        let (leaks, mut trials) = (leaks(), 0);
        let found = least(&leaks, &mut |names| {
            trials += 1;
            let has = |name: &str| names.iter().any(|asked| asked == name);
            Ok::<_, ()>(match needed.iter().all(|name| has(name)) {
                _ if has(harmful) => Effect::Other,
                true => Effect::Undone,
                false => Effect::None,
            })
        });
        let name = |suspect| match suspect {
            Suspect::One(leak) => leak.name.clone(),
            Suspect::All(container, _) => container.into(),
        };
        (found.unwrap().into_iter().flat_map(|found| found.suspects).map(name).collect(), trials)
    }

    #[test]
    fn one_leak_is_found_wherever_it_stands_and_the_first_in_one_trial() {
        assert_eq!(search(&["v0"], "").1, 1);
        for leak in leaks() {
            let (names, trials) = search(&[&leak.name], "");
            assert!(names == [leak.name] && trials <= 10, "{names:?} in {trials}");
        }
    }

    #[test]
    fn leaks_that_are_needed_together_are_all_named_and_many_parts_by_their_container() {
        assert_eq!(search(&["v3", "table[1]", "table[7]"], "").0, ["v3", "table[1]", "table[7]"]);
        assert_eq!(search(&["v3", "table[0]", "table[1]", "table[5]", "table[9]"], "").0, ["v3", "table"]);
        assert_eq!(search(&["v1", "v2", "v3", "v4", "v5"], "").0, [""; 0]);
    }

    #[test]
    fn a_put_back_that_breaks_the_test_in_another_way_is_left_out() {
        for harmful in ["v0", "v2", "v15"] {
            assert_eq!(search(&["v9"], harmful).0, ["v9"]);
        }
    }

    #[test]
    fn nothing_is_named_when_putting_back_everything_changes_nothing() {
        assert_eq!(search(&["elsewhere"], ""), (Vec::new(), 2));
    }
}
