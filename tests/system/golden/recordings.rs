//! Generated recordings. They use integer arithmetic only, so every platform makes the same ones.

use std::fmt::Write;

/// 2026-03-02 00:00 UTC, a Monday.
const START_S: i64 = 1_772_409_600;
/// The rooms of a fleet.
const ROOMS: [&str; 3] = ["lab", "hall", "attic"];

/// SplitMix64, spelled out so that no upgrade of a crate changes a recording.
struct Random(u64);

impl Random {
    fn below(&mut self, end: i64) -> i64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) >> 1).cast_signed() % end
    }

    /// Bell-shaped, within three times `deviation`.
    fn noise(&mut self, deviation: i64) -> i64 {
        (0..3).map(|_| self.below(2 * deviation + 1) - deviation).sum()
    }
}

fn table(header: &str, rows: impl Iterator<Item = String>) -> String {
    rows.fold(format!("{header}\n"), |table, row| table + &row + "\n")
}

/// A room whose sensors follow its use, each with its own lag and noise.
struct RoomModel {
    random: Random,
    /// 0 is empty, 1 is working and 2 is a meeting.
    usage: i64,
    co2: i64,
}

impl RoomModel {
    fn new(seed: u64) -> Self {
        Self { random: Random(seed), usage: 0, co2: 420 }
    }

    /// The next minute's CO2, temperature, light and sound.
    fn next_minute(&mut self) -> [i64; 4] {
        if self.random.below(25) == 0 {
            self.usage = self.random.below(3);
        }
        self.co2 += (420 + 350 * self.usage - self.co2) / 8;
        [
            self.co2 + self.random.noise(15),
            190 + self.co2 / 40 + self.random.noise(3),
            100 + 200 * self.usage.min(1) + self.random.noise(70),
            35 + 8 * self.usage + self.random.noise(6),
        ]
    }
}

/// One room, with a gap in time, a sensor that is out for a while, and rows without a label.
pub fn office() -> String {
    let mut room = RoomModel::new(1);
    let rows = (0..1_500).filter(|minute| !(700..760).contains(minute)).map(|minute| {
        let [co2, temperature, light, sound] = room.next_minute();
        let light = if (400..430).contains(&minute) { String::new() } else { light.to_string() };
        let class = ["empty", "working", "meeting"][room.usage as usize];
        let class = if minute % 17 == 5 { "" } else { class };
        let (time, degrees, tenths) = (START_S + 60 * minute, temperature / 10, temperature % 10);
        format!("{time},{co2},{degrees}.{tenths},{light},{sound},{class}")
    });
    table("time,co2,temperature,light,sound,class", rows)
}

/// A log of the times at which the room of [`office`] was in use.
pub fn bookings() -> String {
    let (mut room, mut log, mut since) = (RoomModel::new(1), "start,end\n".to_owned(), None);
    for minute in (0..1_500).filter(|minute| !(700..760).contains(minute)) {
        room.next_minute();
        let time = START_S + 60 * minute;
        if room.usage > 0 {
            since.get_or_insert(time);
        } else if let Some(start) = since.take() {
            writeln!(log, "{start},{time}").expect("room");
        }
    }
    log
}

/// Small clouds that overlap in any one feature, so that trouble sites are created.
pub fn clouds() -> String {
    let mut random = Random(2);
    let centres: Vec<_> = (0..24).map(|_| [(); 4].map(|()| random.below(1_000))).collect();
    let rows = (0..4_000).map(|_| {
        let cloud = random.below(24) as usize;
        let [a, b, c, d] = centres[cloud].map(|centre| centre + random.noise(40));
        format!("{a},{b},{c},{d},{}", cloud % 3)
    });
    table("a,b,c,d,class", rows)
}

/// Three rooms, with a column for each room and sensor. The attic has no labels.
pub fn wide_fleet() -> String {
    let mut rooms = [3, 4, 5].map(RoomModel::new);
    let header = ROOMS.map(|name| format!("{name}/co2,{name}/light,{name}_used")).join(",");
    let rows = (0..600).map(|minute| {
        let cells = rooms.iter_mut().zip(ROOMS).map(|(room, name)| {
            let [co2, _, light, _] = room.next_minute();
            let used = if name == "attic" { String::new() } else { room.usage.min(1).to_string() };
            format!(",{co2},{light},{used}")
        });
        format!("{},{}{}", START_S + 60 * minute, minute / 50, cells.collect::<String>())
    });
    table(&format!("time,outside,{header}"), rows)
}

/// Three rooms, with a row for each room and time. Some rows are absent.
pub fn long_fleet() -> String {
    let mut rooms = [3, 4, 5].map(RoomModel::new);
    let rows = (0..1_800).filter(|row| row % 101 != 50).map(|row| {
        let (name, room) = (ROOMS[row as usize % 3], &mut rooms[row as usize % 3]);
        let [co2, _, light, _] = room.next_minute();
        format!("{},{name},{co2},{light},{}", START_S + 60 * (row / 3), room.usage.min(1))
    });
    table("time,room,co2,light,used", rows)
}

/// Parts that reach an oven 25 seconds after a press. Some never do.
pub fn parts() -> String {
    let (mut random, mut rows) = (Random(6), Vec::new());
    for part in 0..400 {
        let (time, serial) = (START_S + 10 * part, 7_000 + part);
        let (force, heat) = (400 + random.noise(30), 210 + random.noise(10));
        let class = if force + 3 * heat + random.noise(8) > 1_055 { "bad" } else { "good" };
        rows.push((time, format!("{serial},{force},,{class}")));
        if part % 23 != 7 {
            rows.push((time + 25, format!("{serial},,{heat},")));
        }
    }
    rows.sort();
    let rows = rows.into_iter().map(|(time, cells)| format!("{time},{cells}"));
    table("time,serial,force,heat,class", rows)
}

/// A pump's vibration at 32 samples a second. Wear adds a tone of 8 Hz.
pub fn vibration() -> String {
    let mut random = Random(7);
    let rows = (0..32 * 300).map(|sample| {
        let worn = i64::from(sample / 32 % 50 >= 35);
        let tone = worn * [0, 25, 0, -25][sample % 4];
        format!("{},{worn}", 1_000 + tone + random.noise(30))
    });
    table("accel,class", rows)
}

/// Speeds at five places of a road. A collision slows its own site, and later the one upstream.
pub fn road() -> String {
    let (mut random, mut site) = (Random(8), 0);
    let rows = (0..2_000).map(|minute| {
        let phase = minute % 110 - 80;
        if phase == 0 {
            site = random.below(4);
        }
        let cells = (0..5).map(|place| {
            let change = match place - site {
                0 if (1..20).contains(&phase) => -55,
                -1 if (4..22).contains(&phase) => -40,
                1 if (1..20).contains(&phase) => 12,
                _ => 0,
            };
            let collision = u8::from(place == site && (0..20).contains(&phase));
            format!(",{},{collision}", 100 + change + random.noise(4))
        });
        format!("{}{}", START_S + 60 * minute, cells.collect::<String>())
    });
    table("time,v0,c0,v1,c1,v2,c2,v3,c3,v4,c4", rows)
}

/// Items of three sources, whose scores have different offsets.
pub fn items() -> String {
    let mut random = Random(9);
    let rows = (0..2_000).map(|_| {
        let (source, offset) =
            [("door", 0), ("door", 0), ("yard", 20), ("gate", -10)][random.below(4) as usize];
        let moves = i64::from(random.below(5) < 2);
        let wanted = moves * random.below(2);
        let motion = offset + 40 * moves + random.noise(15);
        let shape = offset + 40 * wanted + random.noise(15);
        format!("{source},{motion},{shape},{moves},{wanted}")
    });
    table("source,motion,shape,moves,wanted", rows)
}
