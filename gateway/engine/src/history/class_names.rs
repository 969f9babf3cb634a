//! Every class that a task has ever named, and what each name means to the task as it is now.

use fogline_core::learn::Class;

use crate::labels::Labelling;
use crate::settings::Classes;

/// A name's place among all of them. Unlike a [`Class`], it is the same under any definition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ClassId(pub u32);

#[derive(Default)]
pub(super) struct ClassNames {
    pub names: Vec<String>,
    /// By id. `None` for a class that is gone.
    classes: Vec<Option<Class>>,
    /// By class.
    ids: Vec<ClassId>,
}

impl ClassNames {
    pub fn new(names: Vec<String>) -> Self {
        Self { names, ..Self::default() }
    }

    pub fn intern(&mut self, name: &str) -> ClassId {
        let known = self.names.iter().position(|known| known == name);
        self.names.extend(known.is_none().then(|| name.to_owned()));
        ClassId(known.unwrap_or(self.names.len() - 1) as u32)
    }

    pub fn define(&mut self, classes: &Classes, labelling: &Labelling) {
        self.ids = classes.iter().map(|(_, name)| self.intern(name)).collect();
        labelling.renamed.iter().for_each(|(old, _)| _ = self.intern(old));
        self.classes = self.names.iter().map(|name| labelling.class_named(name, classes)).collect();
    }

    pub fn name(&self, id: ClassId) -> &str {
        &self.names[id.0 as usize]
    }

    pub fn id(&self, class: Class) -> ClassId {
        self.ids[class.index()]
    }

    pub fn class(&self, id: ClassId) -> Option<Class> {
        *self.classes.get(id.0 as usize)?
    }

    /// A class's old name and its new one mean the same.
    pub fn mean_the_same(&self, a: ClassId, b: ClassId) -> bool {
        a == b || self.class(a).is_some() && self.class(a) == self.class(b)
    }
}
