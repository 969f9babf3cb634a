//! Draws the lectures, and has ffmpeg make videos of them.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use fastrand::Rng;
use fogline_host::failure::Failure;
use image::DynamicImage;

use super::canvas::{Canvas, Colour};
use super::script::{CODE, Framing, LECTURES, Lecture, PROSE, Scene};
use super::tools;

const SLIDE: (usize, usize) = (480, 270);
const ROOM: (usize, usize) = (720, 404);
/// Where the room's screen is. The deployment's `crop` matches it.
const SCREEN: (usize, usize) = (225, 15);
/// A scene has one drawing for each of its seconds.
const SCENE_SECONDS: usize = 2;

/// Thumbnails of a lecture's video, from which a frame's true scene can be recognised.
pub(super) struct VideoIndex {
    pub name: &'static str,
    /// A thumbnail of each drawing, with the number of its scene.
    drawings: Vec<(Vec<u8>, usize, Scene)>,
}

impl VideoIndex {
    /// The number and kind of the scene that a frame is from.
    pub fn recognise(&self, frame: &DynamicImage) -> Option<(usize, Scene)> {
        let seen = thumbnail(frame);
        let distance = |drawn: &[u8]| -> u32 {
            drawn.iter().zip(&seen).map(|(a, b)| u32::from(a.abs_diff(*b)).pow(2)).sum()
        };
        let nearest = self.drawings.iter().min_by_key(|(drawn, ..)| distance(drawn));
        nearest.map(|(_, number, scene)| (*number, *scene))
    }
}

fn thumbnail(frame: &DynamicImage) -> Vec<u8> {
    frame.thumbnail_exact(64, 36).into_luma8().into_raw()
}

/// Puts NAME.avi in the folder for each lecture.
pub(super) fn make_videos(folder: &Path) -> Result<Vec<VideoIndex>, Failure> {
    let videos = std::thread::scope(|scope| {
        let threads =
            LECTURES.each_ref().map(|lecture| scope.spawn(move || make_video(lecture, folder)));
        threads.map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    let videos: Result<_, _> = videos.into_iter().collect();
    videos.map_err(|cause| Failure::Other(format!("cannot make the videos: {cause}")))
}

fn make_video(lecture: &Lecture, folder: &Path) -> Result<VideoIndex, String> {
    let (width, height) = if lecture.framing == Framing::Room { ROOM } else { SLIDE };
    let grain = if lecture.framing == Framing::Grainy { ",noise=alls=14:allf=t" } else { "" };
    let mut ffmpeg = Command::new("ffmpeg");
    // Its own process group keeps Ctrl-C from failing it. The demo handles the signal afterwards.
    ffmpeg.process_group(0).current_dir(folder).args(["-loglevel", "error"]);
    ffmpeg.args(["-f", "rawvideo", "-pixel_format", "rgb24", "-framerate", "1"]);
    ffmpeg.args(["-video_size", &format!("{width}x{height}"), "-i", "pipe:0"]);
    // Every build of ffmpeg has this encoder.
    ffmpeg.args(["-vf", &format!("format=yuv420p,fps=4{grain}"), "-c:v", "mpeg4", "-q:v", "3"]);
    let mut video = VideoIndex { name: lecture.name, drawings: Vec::new() };
    tools::run(ffmpeg.arg(format!("{}.avi", lecture.name)), |input| {
        drawings(lecture).try_for_each(|(drawing, number, scene)| {
            input.write_all(&drawing.bytes)?;
            video.drawings.push((thumbnail(&drawing.into_picture()), number, scene));
            Ok(())
        })
    })?;
    Ok(video)
}

fn drawings(lecture: &Lecture) -> impl Iterator<Item = (Canvas, usize, Scene)> {
    let mut rng = Rng::with_seed(lecture.name.bytes().map(u64::from).sum());
    let mut prose = PROSE.into_iter().cycle().skip(rng.usize(..PROSE.len()));
    let mut code = CODE.into_iter().cycle().skip(rng.usize(..CODE.len()));
    lecture.scenes().enumerate().flat_map(move |(number, scene)| {
        let slide = match scene {
            Scene::Speaker => None,
            Scene::Chart => Some(chart(lecture, &mut rng)),
            Scene::Prose => prose.next().map(|text| page(lecture, text)),
            Scene::Code => code.next().map(|text| page(lecture, text)),
        };
        [(); SCENE_SECONDS].map(|()| {
            let shown = slide.clone().unwrap_or_else(|| speaker(lecture, &mut rng));
            let is_in_room = lecture.framing == Framing::Room;
            (if is_in_room { room(&shown, &mut rng) } else { shown }, number, scene)
        })
    })
}

fn page(lecture: &Lecture, text: &str) -> Canvas {
    let (mut slide, mut lines) = (Canvas::new(SLIDE, lecture.paper), text.lines());
    slide.text((30, 22), lines.next().unwrap_or_default(), lecture.accent);
    slide.rectangle(30..450, 58..61, lecture.accent);
    lines.zip((84..).step_by(40)).for_each(|(line, y)| slide.text((40, y), line, lecture.ink));
    slide
}

fn chart(lecture: &Lecture, rng: &mut Rng) -> Canvas {
    let mut slide = Canvas::new(SLIDE, lecture.paper);
    for x in (70..420).step_by(50) {
        slide.rectangle(x..x + 24, rng.usize(50..200)..230, lecture.accent);
    }
    slide.rectangle(50..430, 230..233, lecture.ink);
    slide
}

/// A speaker in front of a curtain.
fn speaker(lecture: &Lecture, rng: &mut Rng) -> Canvas {
    let mut shot = Canvas::new(SLIDE, [0; 3]);
    for x in 0..shot.width {
        let fold = (x % 60).abs_diff(30) as u8;
        shot.rectangle(x..x + 1, 0..SLIDE.1, [90 + 3 * fold, 50 + 2 * fold, 50 + 2 * fold]);
    }
    person(&mut shot, rng.usize(130..350), 44, lecture.accent);
    shot
}

fn room(shown: &Canvas, rng: &mut Rng) -> Canvas {
    let (mut room, (x, y)) = (Canvas::new(ROOM, [150, 136, 116]), SCREEN);
    room.rectangle(0..ROOM.0, 320..ROOM.1, [84, 66, 52]);
    room.rectangle(x - 6..x + SLIDE.0 + 6, y - 6..y + SLIDE.1 + 6, [30; 3]);
    room.paste(SCREEN, shown);
    person(&mut room, rng.usize(50..170), 28, [60, 110, 80]);
    for seat in (270..700).step_by(80) {
        room.disc((seat + rng.usize(..12), 372), 30, [40, 32, 30]);
    }
    room
}

/// From the waist up, at the canvas's lower edge.
fn person(canvas: &mut Canvas, x: usize, head: usize, shirt: Colour) {
    let (bottom, shoulders) = (canvas.height, 3 * head / 2);
    let (chest, face) = (bottom - shoulders, bottom - 2 * shoulders - 3 * head / 4);
    canvas.disc((x, chest), shoulders, shirt);
    canvas.rectangle(x - shoulders..x + shoulders, chest..bottom, shirt);
    canvas.disc((x, face - head / 5), head, [56, 40, 30]);
    canvas.disc((x, face), 9 * head / 10, [222, 176, 144]);
    for eye in [x - head / 3, x + head / 3] {
        canvas.disc((eye, face - head / 8), head / 9, [40; 3]);
    }
    canvas.rectangle(x - head / 4..x + head / 4, face + head / 3..face + head / 2, [150, 70, 70]);
}
