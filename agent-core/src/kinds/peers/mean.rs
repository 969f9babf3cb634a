//! A plain mean that turns exponential once it has seen enough values.

use bytemuck::{Pod, Zeroable};

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Mean {
    pub value: f32,
    pub count: u32,
}

crate::stored!(Mean { value, count });

impl Mean {
    pub fn add(&mut self, value: f32, memory: u32) {
        self.count = self.count.saturating_add(1).min(memory.max(1));
        self.value += (value - self.value) / self.count as f32;
    }

    pub fn get(&self) -> Option<f32> {
        (self.count > 0).then_some(self.value)
    }
}
