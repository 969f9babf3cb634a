//! The database and the spares as files: what to do when they are damaged, or cannot be written.

use std::path::{Path, PathBuf};

use fogline_core::time::SECOND_US;
use fogline_core::wire::TaskId;
use fogline_engine::batch::{Batch, WriteError};
use fogline_engine::clock::Now;
use fogline_engine::deployment::Deployment;
use fogline_engine::gateway::{Gateway, StoredSizes};
use fogline_engine::monitor::RollupRow;
use fogline_engine::runner::RecoveredTask;
use fogline_host::failure::Failure;
use fogline_host::logging::Throttle;
use fogline_host::state::{Generations, StateFolder};
use rusqlite::{Connection, OpenFlags};
use tracing::{error, info, warn};

use super::database::{Database, DatabaseError, LastIds};
use super::wal::Reach;

pub(super) const DATABASE: &str = "gateway.db";
/// Deleting dirties pages too, so it is done for this share of the retention at a time, or this long.
const EXPIRY_STEPS: u64 = 24;
const LONGEST_EXPIRY_STEP_US: u64 = 3_600 * SECOND_US;

pub(crate) struct Store {
    folder: StateFolder,
    /// Opened anew after every failure.
    database: Option<Database>,
    /// As of the last commit that is known to have worked.
    last_ids: Option<LastIds>,
    expired_us: u64,
    untidy: Throttle,
}

impl Store {
    pub fn lock(path: &Path) -> Result<Self, Failure> {
        Ok(Self {
            folder: StateFolder::lock(path)?,
            database: None,
            last_ids: None,
            expired_us: 0,
            untidy: Throttle::default(),
        })
    }

    fn path(&self) -> PathBuf {
        self.folder.file(DATABASE)
    }

    /// Gives a new gateway everything that is stored of its tasks.
    pub fn recover(
        &mut self,
        now: Now,
        deployment: &Deployment,
        gateway: &mut Gateway,
    ) -> Result<(), Failure> {
        self.check_log();
        gateway.keep_journal(now);
        (0..deployment.tasks.len())
            .try_for_each(|place| self.recover_task(now, deployment, place, gateway))
    }

    fn check_log(&self) {
        let [log, index, aside] = ["wal", "shm", "wal.damaged"]
            .map(|suffix| self.folder.file(&format!("{DATABASE}-{suffix}")));
        let Some(before) = Reach::read(&index) else { return };
        // Closing it deletes the log.
        let Ok(Some(_open)) = self.open_to_read() else { return };
        if Reach::read(&index).is_some_and(|after| after.falls_short_of(before)) {
            let whither = match std::fs::copy(&log, &aside) {
                Ok(_) => format!("It is set aside as {}", aside.display()),
                Err(error) => format!("It could not be set aside: {error}"),
            };
            error!(
                "{} is damaged, and the commits from the damage on are lost. {whither}. Send recent labels again",
                log.display()
            );
        }
    }

    /// Gives a task that has just been created what is stored under its name.
    pub fn recover_task(
        &mut self,
        now: Now,
        deployment: &Deployment,
        place: usize,
        gateway: &mut Gateway,
    ) -> Result<(), Failure> {
        let task = deployment.tasks[place].name.as_str();
        let stored = match self.read(task) {
            Ok(stored) => stored,
            Err(error) if error.is_damage() => {
                error!("{}", self.set_aside(&error));
                gateway.handle_store_lost();
                None
            }
            // It may be whole, and starting afresh would overwrite it.
            Err(error) => {
                return Err(Failure::Other(format!(
                    "cannot read {}: {error}",
                    self.path().display()
                )));
            }
        };
        if let Some((recovered, stored)) =
            stored.map_or_else(|| self.read_spare(task), |stored| Ok(Some(stored)))?
        {
            gateway.recover(now, place, recovered, stored);
            info!(task, "restored, with {} labels learned", gateway.labels_learned(place));
        }
        Ok(())
    }

    /// A task's roll-ups. They are only for looking at, so any that cannot be read are done without.
    pub fn rollups(&self, task: &str) -> Vec<RollupRow> {
        let rows =
            self.open_to_read().and_then(|it| it.map_or(Ok(Vec::new()), |it| it.rollups(task)));
        rows.inspect_err(|error| warn!(task, "its charts start afresh: {error}"))
            .unwrap_or_default()
    }

    /// Whether anything is stored of a task.
    pub fn has_task(&self, task: &str) -> Result<bool, Failure> {
        let unreadable =
            |error| Failure::Other(format!("cannot read {}: {error}", self.path().display()));
        Ok(self.read(task).map_err(unreadable)?.is_some()
            || self.folder.file(&spare_name(task)).exists())
    }

    fn read(
        &self,
        task: &str,
    ) -> Result<Option<(RecoveredTask, Option<StoredSizes>)>, DatabaseError> {
        self.open_to_read()?.map_or(Ok(None), |database| database.recover(task))
    }

    fn read_spare(
        &self,
        task: &str,
    ) -> Result<Option<(RecoveredTask, Option<StoredSizes>)>, Failure> {
        let Some(mut recovered) = (Generations { folder: &self.folder, name: &spare_name(task) })
            .load(RecoveredTask::open)?
        else {
            return Ok(None);
        };
        error!(
            task,
            "the database has no usable snapshot, so the spare one is used. Readings since it was taken are lost"
        );
        if let Ok(Some(database)) = self.open_to_read() {
            let _ = database.relabel(task, 0, &mut recovered);
        }
        Ok(Some((recovered, None)))
    }

    fn open_to_read(&self) -> Result<Option<Database>, DatabaseError> {
        open_to_read(&self.path(), "mode=rw")
    }

    fn set_aside(&mut self, error: &DatabaseError) -> String {
        (self.database, self.last_ids) = (None, None);
        let [.., whither] = [&format!("{DATABASE}-shm"), &format!("{DATABASE}-wal"), DATABASE]
            .map(|name| self.folder.set_aside(name));
        format!("{} is damaged: {error}. {whither}", self.path().display())
    }

    /// Writes a batch, and then tidies up. It blocks.
    pub fn write(&mut self, batch: &Batch, deployment: &Deployment) -> Result<(), WriteError> {
        if self.last_ids.is_some() && !self.path().exists() {
            (self.database, self.last_ids) = (None, None);
            return Err(WriteError {
                cause: format!("{} has been removed", self.path().display()),
                store_is_lost: true,
            });
        }
        let database = self.commit(batch).map_err(|error| match error.is_damage() {
            true => WriteError { cause: self.set_aside(&error), store_is_lost: true },
            false => WriteError {
                cause: format!("cannot write {}: {error}", self.path().display()),
                store_is_lost: false,
            },
        })?;
        if let Err(cause) = self.tidy(&database, batch, deployment)
            && let Some(so_far) = self.untidy.admit()
        {
            warn!(so_far, "{cause}");
        }
        self.database = Some(database);
        Ok(())
    }

    fn commit(&mut self, batch: &Batch) -> Result<Database, DatabaseError> {
        let mut database = self
            .database
            .take()
            .map_or_else(|| Database::new(Connection::open(self.path())?), Ok)?;
        database.last_ids = *self.last_ids.get_or_insert(database.last_ids);
        database.write(batch)?;
        self.last_ids = Some(database.last_ids);
        Ok(database)
    }

    /// What can fail without any harm to the batch.
    fn tidy(
        &mut self,
        database: &Database,
        batch: &Batch,
        deployment: &Deployment,
    ) -> Result<(), String> {
        let cannot_delete = |error| format!("cannot delete old rows: {error}");
        let step_us = (deployment.store.keep_for_us / EXPIRY_STEPS).min(LONGEST_EXPIRY_STEP_US);
        if let Some(before_us) =
            batch.expired_us.filter(|before_us| before_us.abs_diff(self.expired_us) >= step_us)
            && !database.expire(before_us).map_err(cannot_delete)?
        {
            self.expired_us = before_us;
        }
        let fits = database.shrink_to(deployment.store.max_bytes).map_err(cannot_delete)?;
        for row in &batch.snapshots {
            let spare = Generations { folder: &self.folder, name: &spare_name(&row.task) };
            spare.save(&row.state).map_err(|error| {
                format!(
                    "cannot save the spare snapshot {}: {error}",
                    self.folder.file(spare.name).display()
                )
            })?;
        }
        fits.then_some(()).ok_or_else(|| "the store is over `max_mb`, and all that is left is needed to restore the tasks. Raise it".to_owned())
    }
}

/// Works on a disk that is full or read-only, too. `None` if nothing has been stored.
pub(super) fn open_to_read(path: &Path, mode: &str) -> Result<Option<Database>, DatabaseError> {
    let is_empty = |path: &Path| path.metadata().map_or(true, |file| file.len() == 0);
    if is_empty(path) {
        return Ok(None);
    }
    let open = |query: &str| {
        let path =
            path.to_string_lossy().replace('%', "%25").replace('?', "%3f").replace('#', "%23");
        Database::new(Connection::open_with_flags(
            format!("file:{path}?{query}"),
            OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_URI,
        )?)
    };
    // Reading the log takes a file of shared memory, which may be impossible to create.
    let has_log = !is_empty(&path.with_extension("db-wal"));
    let without_writing = if has_log { "mode=ro&readonly_shm=1" } else { "immutable=1" };
    match open(mode) {
        Err(error @ DatabaseError::Sqlite(_)) if !error.is_damage() => {
            open(without_writing).map_err(|_| error)
        }
        opened => opened,
    }
    .map(Some)
}

/// By the task's id, since its name need not suit a file.
fn spare_name(task: &str) -> String {
    format!("task-{}.spare", TaskId::of(task))
}
