//! Keeps the workers busy: who is there, what has waited too long, and what goes where next.

use std::sync::Arc;

use fogline_core::Key;
use fogline_core::delivery::Delivery;
use fogline_core::kinds::chain::{Down, Job, PayloadSender, Scorer, StageFault};
use fogline_host::stages::{StageInput, StageOrder};

use super::ChainEngine;
use crate::devices::Rejection;
use crate::kinds::chain::items::{Item, ItemOutcome};
use crate::kinds::chain::notice::ChainNotice;
use crate::kinds::chain::planner::why_infeasible;
use crate::kinds::chain::settings::Scheduler;
use crate::kinds::chain::workers::StageQueues;
use crate::task::Context;

impl ChainEngine {
    pub(super) fn dispatch(&mut self, context: &mut Context<'_>) {
        let now_us = context.now.instant.as_micros();
        self.watch_workers(now_us, context);
        if self.planner.is_due(now_us) {
            self.replan(now_us, context);
        }
        self.open_gate(now_us, context);
        for queue in self.all_queues() {
            let needed_us = self.workers.longest_from_us(self.stage_after(queue));
            let settings = Arc::clone(&self.settings);
            let is_hopeless = |item: &Item| settings.expiry_us(item, needed_us) <= now_us;
            while let Some(item) = self.queues.pop_if(queue, is_hopeless) {
                self.give_up(item, ItemOutcome::Expired, None, context);
            }
        }
        (0..self.workers.stages.len()).for_each(|stage| self.assign(stage, now_us, context));
        self.send_tunings(context);
        self.send_done(context);
        self.send_payloads(context);
    }

    fn all_queues(&self) -> impl Iterator<Item = StageQueues> + use<> {
        [StageQueues::Gate]
            .into_iter()
            .chain((0..self.workers.stages.len()).map(StageQueues::Stage))
    }

    fn stage_after(&self, queue: StageQueues) -> usize {
        match queue {
            StageQueues::Gate => self.settings.stages_on_source(),
            StageQueues::Stage(stage) => stage,
        }
    }

    /// Takes the items away from workers that have gone or are overdue.
    fn watch_workers(&mut self, now_us: u64, context: &mut Context<'_>) {
        for stage in 0..self.workers.stages.len() {
            for place in 0..self.workers.stages[stage].len() {
                let worker = &mut self.workers.stages[stage][place];
                let (was_usable, member) = (worker.is_usable(), worker.member);
                let is_present = member.is_none_or(|member| context.expects(member));
                worker.is_present = is_present;
                worker.job.iter_mut().for_each(|job| job.spans_outage |= !is_present);
                let stalled =
                    worker.job.as_mut().filter(|job| !is_present || job.overdue_us <= now_us);
                let item = stalled.and_then(|job| job.item.take());
                if worker.is_usable() != was_usable {
                    self.planner.plan_soon();
                }
                let Some(item) = item else { continue };
                if is_present {
                    context.notice(ChainNotice::Overdue(self.location(stage, member)));
                }
                self.enqueue(StageQueues::Stage(stage), item, context);
            }
        }
    }

    /// A member's new session knows nothing of the jobs of its last.
    pub(super) fn forget_work_of(&mut self, member: usize, context: &mut Context<'_>) {
        for stage in 0..self.workers.stages.len() {
            let Some(place) = self.workers.worker_of(stage, Some(member)) else { continue };
            let worker = &mut self.workers.stages[stage][place];
            (worker.is_fit, worker.backoff_until_us) = (false, 0);
            if let Some(item) = worker.job.take().and_then(|job| job.item) {
                self.enqueue(StageQueues::Stage(stage), item, context);
            }
            self.planner.plan_soon();
        }
    }

    pub(super) fn handle_fitness(
        &mut self,
        member: Option<usize>,
        stage: usize,
        trouble: Option<String>,
        context: &mut Context<'_>,
    ) -> Result<(), Rejection> {
        match self.workers.worker_of(stage, member) {
            Some(place) => self.workers.stages[stage][place].is_fit = trouble.is_none(),
            None if stage < self.settings.stages_on_source() => {}
            None => return Err(Rejection::Misaddressed),
        }
        self.planner.plan_soon();
        let at = self.location(stage, member);
        context.notice(match trouble {
            Some(cause) => ChainNotice::Unfit { at, cause: StageFault::brief(cause) },
            None => ChainNotice::Ready(at),
        });
        Ok(())
    }

    fn replan(&mut self, now_us: u64, context: &mut Context<'_>) {
        self.workers.route(now_us);
        let trouble = self.planner.plan(now_us, &self.settings, &self.histories, &self.workers);
        let is_new = !std::mem::replace(&mut self.was_infeasible, trouble.is_some());
        if let Some(trouble) = trouble.filter(|_| is_new) {
            context.notice(ChainNotice::Infeasible(why_infeasible(trouble, &self.settings)));
        }
        self.has_unsent_tunings = true;
    }

    /// Each source's next slot, if it has an item waiting for one.
    fn slots_us(&self) -> impl Iterator<Item = (usize, u64)> {
        self.queues.heads(StageQueues::Gate).filter_map(|item| {
            let timetable = self.planner.timetable.as_ref()?;
            Some((item.source, timetable.slot_us(item.source, item.arrived_us)?))
        })
    }

    fn open_gate(&mut self, now_us: u64, context: &mut Context<'_>) {
        let first = self.stage_after(StageQueues::Gate);
        let needed_us = self.workers.longest_from_us(first);
        loop {
            let due =
                self.slots_us().filter(|(_, slot_us)| *slot_us <= now_us).min_by_key(|it| it.1);
            let Some((source, slot_us)) = due else { return };
            let Some(item) = self.queues.pop(StageQueues::Gate, source) else { return };
            // A slot is not spent on an item that is about to expire.
            if self.settings.expiry_us(&item, needed_us) > now_us {
                self.planner.timetable.iter_mut().for_each(|it| it.use_slot(source, slot_us));
            }
            self.enqueue(StageQueues::Stage(first), item, context);
        }
    }

    fn assign(&mut self, stage: usize, now_us: u64, context: &mut Context<'_>) {
        if !self.queues.has_waiting(stage) {
            return;
        }
        let has_memory = self.settings.stages[stage].role.config.scorer == Scorer::Change;
        for place in self.workers.free(stage, now_us) {
            let serves = |source| !has_memory || self.workers.home_of(stage, source) == Some(place);
            if let Some(item) = self.queues.serve(stage, serves) {
                self.workers.charge(stage, place);
                self.start_job(item, place, context);
            }
        }
    }

    fn start_job(&mut self, item: Item, place: usize, context: &mut Context<'_>) {
        let (stage, source, text) = (item.stage(), item.source as u16, item.text.clone());
        let (settings, worker) =
            (&self.settings.stages[stage], &mut self.workers.stages[stage][place]);
        let reading = |input: &usize| item.readings.get(*input).copied().unwrap_or(f32::NAN);
        let readings = self.inputs[stage].iter().map(reading).collect();
        let payload =
            if settings.needs_payload { item.payload.clone() } else { bytes::Bytes::new() };
        let stage = stage as u8;
        match worker.member {
            Some(member) => {
                let job =
                    Job { source, stage, readings, payload_bytes: payload.len() as u32, text };
                let sender = PayloadSender::new(source, item.key, Down::Job(job), payload);
                self.payloads[member].leaving.push_back(sender);
            }
            None => {
                let work = StageInput { source, readings, payload, text };
                self.orders.push_back((stage, StageOrder::Score(item.key, work)));
            }
        }
        let deadline_us = self.settings.sources[item.source].deadline_us;
        let timeout_us = settings.timeout_us.unwrap_or(worker.timeout_us(deadline_us));
        worker.assign(context.now.instant.as_micros(), timeout_us, item);
    }

    fn send_tunings(&mut self, context: &mut Context<'_>) {
        if !std::mem::take(&mut self.has_unsent_tunings) {
            return;
        }
        let (settings, now) = (&self.settings, context.now.instant);
        for ((source, tunings), tuning) in (0..).zip(&mut self.tunings).zip(&self.planner.tunings) {
            let tune = Down::Tune {
                source,
                rate: tuning.rate,
                thresholds: tuning.thresholds[..settings.stages_on_source()].to_vec(),
                audit: self.planner.audit,
                binding_stages: settings.binding_stages() as u8,
            };
            if tunings.tune.as_ref() != Some(&tune)
                && context.link(tunings.member).send(now, Delivery::Bulk, Key(0), &tune)
            {
                tunings.tune = Some(tune);
            }
        }
    }

    fn send_payloads(&mut self, context: &mut Context<'_>) {
        let now = context.now.instant;
        for member in self.workers.stages.iter().flatten().filter_map(|worker| worker.member) {
            let leaving = &mut self.payloads[member].leaving;
            while leaving
                .pop_front_if(|it| it.feed(now, context.link(member), Delivery::Bulk))
                .is_some()
            {}
        }
    }

    /// When there is next something to do, if nothing arrives.
    pub(super) fn next_dispatch_us(&self, now_us: u64) -> Option<u64> {
        let expiries = self.all_queues().flat_map(|queue| {
            let needed_us = self.workers.longest_from_us(self.stage_after(queue));
            self.queues.heads(queue).map(move |item| self.settings.expiry_us(item, needed_us))
        });
        let replicas =
            self.workers.stages.iter().flatten().filter_map(|worker| match &worker.job {
                Some(job) => job.item.as_ref().map(|_| job.overdue_us),
                None => Some(worker.backoff_until_us).filter(|until_us| *until_us > now_us),
            });
        let slots = self.slots_us().map(|(_, slot_us)| slot_us);
        expiries.chain(replicas).chain(slots).chain(self.next_done_us()).min()
    }
}

impl crate::kinds::chain::settings::ChainSettings {
    /// When a waiting item is given up on, if the rest of the chain takes `needed_us`.
    fn expiry_us(&self, item: &Item, needed_us: u64) -> u64 {
        let deadline_us = self.sources[item.source].deadline_us;
        // Turns are planned to use the whole deadline.
        let margin_us = if self.scheduler == Scheduler::Turns { 0 } else { deadline_us / 20 };
        // A fresh item is always tried, or a stage that seems too slow would never be measured
        // again.
        item.due_us.saturating_sub((needed_us + margin_us).min(deadline_us / 10 * 9))
    }
}
