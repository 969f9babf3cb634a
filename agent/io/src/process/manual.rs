//! Man pages and shell completions, made from a program's own command line.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use clap::{Command, CommandFactory, Subcommand};
use clap_complete::Shell;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};
use fogline_host::failure::Failure;

const EXIT_STATUSES: [(&str, &str); 3] = [
    ("0", "Success, or a stop by SIGINT or SIGTERM."),
    ("2", "A bad flag, deployment, device file or recording."),
    ("1", "Any other failure."),
];
const VARIABLES: [(&str, &str); 2] = [
    ("FOGLINE_LOG", "What is logged to standard error: off, error, warn, info, debug or trace."),
    ("FOGLINE_ONNXRUNTIME", "The ONNX Runtime library that runs models, or its folder."),
];

/// The commands with which both programs describe themselves.
#[derive(Debug, Subcommand)]
pub enum ManualCommand {
    /// Print a shell's completions for this program
    Completions {
        /// The shell
        shell: Shell,
    },
    /// Write a man page for this program, and one for each of its commands
    Manual {
        /// The folder to write to, such as ~/.local/share/man/man1
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
}

impl ManualCommand {
    /// Describes the program whose command line is `Cli`.
    pub fn execute<Cli: CommandFactory>(self) -> Result<(), Failure> {
        let mut program = as_shown(&Cli::command());
        match self {
            Self::Completions { shell } => {
                let written = io::stdout().write_all(completions(&mut program, shell).as_bytes());
                written.map_err(|error| Failure::writing("the output", &error))
            }
            Self::Manual { folder } => write_manual(&program, &folder)
                .map_err(|error| Failure::writing(folder.display(), &error)),
        }
    }
}

/// Without its hidden commands, which completions would otherwise offer.
fn as_shown(program: &Command) -> Command {
    let shown = program.get_subcommands().filter(|command| !command.is_hide_set());
    let mut copy = Command::new(program.get_name().to_owned())
        .version(env!("CARGO_PKG_VERSION"))
        .about(program.get_about().cloned().unwrap_or_default())
        .args(program.get_arguments().cloned())
        .subcommand_required(true)
        .disable_help_subcommand(true)
        .subcommands(shown.cloned());
    copy.build();
    copy
}

fn completions(program: &mut Command, shell: Shell) -> String {
    // Into memory, since the generator panics if it cannot write.
    let (name, mut script) = (program.get_name().to_owned(), Vec::new());
    clap_complete::generate(shell, program, &name, &mut script);
    // For bash it spells a hyphen in the program's name in two ways, and then completes no flag.
    let [wrong, right] = ["__subcmd__", "__"].map(|hyphen| name.replace('-', hyphen));
    String::from_utf8_lossy(&script).replace(&wrong, &right)
}

fn write_manual(program: &Command, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    [program].into_iter().chain(program.get_subcommands()).try_for_each(|command| {
        let source = concat!("Fogline ", env!("CARGO_PKG_VERSION"));
        // Two quotes are roff's empty argument. Nothing at all would shift the later ones.
        let man = Man::new(command.clone()).date("\"\"").source(source).manual("Fogline Manual");
        let mut page = Vec::new();
        man.render(&mut page)?;
        page.extend(closing_sections().to_roff().into_bytes());
        fs::write(folder.join(man.get_filename()), page)
    })
}

fn closing_sections() -> Roff {
    let mut roff = Roff::new();
    for (heading, terms) in [("EXIT STATUS", &EXIT_STATUSES[..]), ("ENVIRONMENT", &VARIABLES)] {
        roff.control("SH", [heading]);
        for (term, meaning) in terms {
            roff.control("TP", []).text([bold(*term)]).text([roman(*meaning)]);
        }
    }
    roff.control("SH", ["SEE ALSO"]);
    roff.text([bold("fogline-gateway"), roman("(1), "), bold("fogline-agent"), roman("(1)")]);
    roff.control("PP", []);
    roff.text([roman("The whole manual is in docs/ beside Fogline's README, which the packages")]);
    roff.text([roman("install under /usr/share/doc.")]);
    roff
}
