//! Joins the history of a test that has moved with that of its new id.

use std::sync::Arc;

use flakehost_plugin::TestId;
use foldhash::{HashMap, HashSet};

use crate::{Bits, Diagnosis, History, Note, TestKey, rules};

/// A change to the start of some ids, such as a file's path, or to one whole id.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Move {
    pub old: String,
    pub new: String,
    /// Whether it rests on a pulled record. Such text must not reach a diagnosis that can be run.
    pub pulled: bool,
}

/// The starts of an id that end where one of its parts does, shortest first, and then the id itself.
pub fn prefixes(id: &str) -> impl Iterator<Item = &str> {
    let is_boundary = |rest: &str| {
        rest.starts_with([':', '[', '/', '#', '(', '.']) || rest.starts_with(" > ") || rest.starts_with(" › ")
    };
    id.char_indices().skip(1).filter(move |&(at, _)| is_boundary(&id[at..])).map(move |(at, _)| &id[..at]).chain([id])
}

impl Move {
    /// The id after this move, if it is touched.
    pub fn apply(&self, id: &str) -> Option<String> {
        let rest = id.strip_prefix(&self.old).filter(|_| prefixes(id).any(|prefix| prefix == self.old))?;
        Some(format!("{}{rest}", self.new))
    }

    /// A rule's pattern after this move, if it spells out what moved. A star may follow that at once.
    pub fn apply_to_pattern(&self, pattern: &str) -> Option<String> {
        let rest = pattern.strip_prefix(&rules::literal(&self.old))?;
        (rest.starts_with('*') || self.apply(&format!("{}{rest}", self.old)).is_some())
            .then(|| rules::literal(&self.new) + rest)
    }

    /// Whether it only puts a package before an id. The runner still knows the test by the old one.
    fn only_adds_package(&self) -> bool {
        crate::package::split(&self.new).1 == self.old
    }

    /// Whether the new text can stand for the old in a command or in JSON, however that is quoted.
    fn is_plain(&self) -> bool {
        let special = |text: &str| text.replace(|c: char| c.is_alphanumeric() || "_-./:".contains(c), "");
        !self.pulled && special(&self.old) == special(&self.new)
    }
}

/// Moves in the order in which they happened.
struct Moves<'a> {
    all: &'a [Move],
    by_old: HashMap<&'a str, Vec<usize>>,
}

impl<'a> Moves<'a> {
    fn new(all: &'a [Move]) -> Self {
        let mut by_old = HashMap::<_, Vec<_>>::default();
        all.iter().enumerate().for_each(|(at, one)| by_old.entry(one.old.as_str()).or_default().push(at));
        Self { all, by_old }
    }

    /// What an id has become and by which moves, if it has changed.
    fn of(&self, id: &str) -> Option<(String, Vec<&'a Move>)> {
        let (mut now, mut steps, mut from) = (id.to_owned(), Vec::new(), 0);
        while let Some(&at) =
            prefixes(&now).filter_map(|start| self.by_old.get(start)).flatten().filter(|&&at| at >= from).min()
        {
            (now, from) = (self.all[at].apply(&now)?, at + 1);
            steps.push(&self.all[at]);
        }
        (now != id).then_some((now, steps))
    }
}

impl History {
    /// Gives the runs and notes of each moved test to its new id. The moves are in the order in which they happened.
    ///
    /// Two ids that one run had are two tests, and stay apart. The old id goes on finding the test by [`key`](Self::key).
    pub fn follow(&mut self, moves: &[Move]) {
        if moves.is_empty() {
            return;
        }
        let moves = Moves::new(moves);
        let moved: Vec<_> =
            self.tests().enumerate().filter_map(|(key, (id, _))| Some((key, moves.of(id.as_str())?.0))).collect();
        let mut targets = HashMap::default();
        for (key, id) in moved {
            let harness = Arc::clone(&self.test(key).1.harness);
            targets.insert(key, self.intern(TestId::from(id).as_str(), &harness));
        }
        let kept_apart = self.conflicts(&targets);
        targets.retain(|key, _| !kept_apart.contains(key));

        for (&old, &new) in &targets {
            let file = self.test(old).1.file.as_deref().map(|file| moves.of(file).map_or(file.into(), |(new, _)| new));
            self.set_file(new, file.filter(|_| self.test(new).1.file.is_none()).as_deref());
        }
        let moved = |id: &TestId, history: &Self| {
            moves.of(id.as_str()).filter(|_| history.key(id.as_str()).is_none_or(|key| !kept_apart.contains(&key)))
        };
        let notes: Vec<Note> =
            self.notes().iter().map(|note| follow_note(note.clone(), |id| moved(id, self))).collect();
        self.replace_notes(notes);
        self.rekey(&targets);
    }

    /// The tests that cannot be the same as their targets.
    fn conflicts(&self, targets: &HashMap<TestKey, TestKey>) -> HashSet<TestKey> {
        // An id that one test left and another took is two tests.
        let chained = targets.iter().filter(|(_, new)| targets.contains_key(new));
        let mut apart: HashSet<TestKey> = chained.flat_map(|(&old, &new)| [old, new]).collect();
        let (sources, mut visited): (Bits, _) = (targets.keys().copied().collect(), HashSet::default());
        for entry in self.entries().filter(|entry| visited.insert(Arc::as_ptr(&entry.roster))) {
            let mut taken = HashSet::default();
            let olds = entry.roster.within(&sources);
            apart.extend(olds.iter().filter(|old| entry.roster.contains(targets[old]) || !taken.insert(targets[old])));
        }
        apart
    }
}

fn follow_note<'a>(mut note: Note, moved: impl Fn(&TestId) -> Option<(String, Vec<&'a Move>)>) -> Note {
    let mut steps = Vec::new();
    for id in note.ids_mut() {
        if let Some((new, by)) = moved(id) {
            *id = new.into();
            by.into_iter().for_each(|step| steps.extend((!steps.contains(&step)).then_some(step)));
        }
    }
    steps.retain(|step| !step.only_adds_package());
    match note {
        Note::Diagnosis(mut found) if steps.iter().all(|step| step.is_plain()) => {
            for Move { old, new, .. } in steps {
                let texts = found.trigger.values_mut().chain([&mut found.repro, &mut found.finding]);
                texts.for_each(|text| *text = replace_whole(text, old, new));
            }
            Note::Diagnosis(found)
        }
        Note::Diagnosis(found) => Note::PulledDiagnosis(Diagnosis { trigger: Default::default(), ..found }),
        other => other,
    }
}

/// Replaces a name wherever it is not a part of a longer one.
fn replace_whole(text: &str, old: &str, new: &str) -> String {
    let (mut replaced, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices(old) {
        let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
        let before = text[..at].trim_end_matches("./");
        if !before.ends_with(|c| is_word(c) || c == '/') && !text[at + old.len()..].starts_with(is_word) {
            replaced.extend([&text[done..at], new]);
            done = at + old.len();
        }
    }
    replaced + &text[done..]
}
