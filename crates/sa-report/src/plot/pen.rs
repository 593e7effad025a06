//! Colours, dashes and markers. No two curves differ by colour alone.

/// A colour on white, and the one that replaces it on a dark page.
#[derive(Clone, Copy)]
pub(super) struct Colour {
    light: u32,
    dark: u32,
}

impl Colour {
    /// As SVG writes it. The rules for a dark page find it by this text.
    pub fn code(self) -> String {
        format!("#{:06X}", self.light)
    }
}

const fn colour(light: u32, dark: u32) -> Colour {
    Colour { light, dark }
}

pub(super) const PAPER: Colour = colour(0xFFFFFF, 0x15181D);
pub(super) const INK: Colour = colour(0x1A1A1A, 0xE6E8EB);
pub(super) const GREY: Colour = colour(0x707780, 0x9AA3AE);
pub(super) const GRID: Colour = colour(0xE4E6E9, 0x2C313A);
/// For solid lines.
const COOL: [Colour; 4] = [
    colour(0x0067A5, 0x5CB8F0),
    colour(0x00835F, 0x3FCFA0),
    colour(0x5B45B0, 0xB0A0FF),
    colour(0x3D5560, 0xB5CCD6),
];
/// For dashed lines.
const WARM: [Colour; 5] = [
    colour(0xC84E00, 0xFF8F4D),
    colour(0xB03A86, 0xF08CCB),
    colour(0x997000, 0xE8C547),
    colour(0xA31621, 0xFF7B7B),
    colour(0x74502E, 0xD2AC86),
];
/// Lengths of dashes and gaps, in points.
const DASHES: [&[u32]; 6] = [
    &[8, 4],
    &[2, 3],
    &[10, 3, 2, 3],
    &[4, 4],
    &[16, 4],
    &[8, 3, 2, 3, 2, 3],
];
const MARKERS: [Marker; 5] = [
    Marker::polygon(4, 0.125, 4.0),
    Marker::polygon(3, 0.0, 4.6),
    Marker::ROUND,
    Marker::polygon(4, 0.0, 4.2),
    Marker::polygon(3, 0.5, 4.6),
];

/// The style rules that recolour the plots inside a dark page.
pub(crate) fn dark_rules() -> String {
    let colours = [PAPER, INK, GREY, GRID].into_iter().chain(COOL).chain(WARM);
    let rules = colours.flat_map(|Colour { light, dark }| {
        ["fill", "stroke"].map(|key| format!("svg [{key}=\"#{light:06X}\"]{{{key}:#{dark:06X}}}"))
    });
    rules.collect()
}

/// A regular polygon.
#[derive(Clone, Copy)]
pub(super) struct Marker {
    /// How many corners it has, or 0 for a circle.
    pub corners: u32,
    /// How far its first corner is from the top, in turns.
    pub turn: f64,
    pub radius: f64,
}

impl Marker {
    pub const ROUND: Self = Self::polygon(0, 0.0, 3.0);

    const fn polygon(corners: u32, turn: f64, radius: f64) -> Self {
        Self {
            corners,
            turn,
            radius,
        }
    }
}

/// How a curve is drawn.
#[derive(Clone, Copy)]
pub struct Pen {
    pub(super) colour: Colour,
    pub(super) width: f64,
    pub(super) dashes: &'static [u32],
    pub(super) marker: Option<Marker>,
    pub(super) hollow: bool,
    /// If set, only the points whose index has this parity are marked.
    pub(super) parity: Option<usize>,
}

impl Pen {
    /// For the one measured curve of a plot.
    pub const MEASURED: Self = Self {
        marker: Some(Marker::ROUND),
        ..Self::plain(INK, 1.8)
    };
    /// For a curve that should not draw the eye.
    pub const FAINT: Self = Self::plain(GREY, 1.0);

    pub(super) const fn plain(colour: Colour, width: f64) -> Self {
        Self {
            colour,
            width,
            dashes: &[],
            marker: None,
            hollow: false,
            parity: None,
        }
    }

    /// The `i`th thin solid pen, for a curve with too many points to mark.
    pub fn solid(i: usize) -> Self {
        Self::plain(COOL[i % COOL.len()], 1.2)
    }

    /// The `i`th solid pen with markers: five filled, then five hollow.
    pub fn marked(i: usize) -> Self {
        Self {
            marker: Some(MARKERS[i % MARKERS.len()]),
            hollow: i / MARKERS.len() % 2 == 1,
            ..Self::plain(COOL[i % COOL.len()], 1.8)
        }
    }

    /// As [`marked`](Self::marked), in colours that are further apart, for a plot with no dashed line.
    pub fn contrasting(i: usize) -> Self {
        let colour = [&COOL[..], &WARM[..4]][i % 2][i / 2 % COOL.len()];
        Self {
            colour,
            ..Self::marked(i)
        }
    }

    /// The `i`th solid pen with hollow markers. Two in a row mark alternate points, so that both
    /// show where their curves coincide.
    pub fn hollow(i: usize) -> Self {
        Self {
            hollow: true,
            parity: Some(i % 2),
            ..Self::marked(i)
        }
    }

    /// The `i`th dashed pen. Once the dashes run out, they come again with markers.
    pub fn dashed(i: usize) -> Self {
        Self {
            dashes: DASHES[i % DASHES.len()],
            marker: (i / DASHES.len())
                .checked_sub(1)
                .map(|round| MARKERS[round % MARKERS.len()]),
            hollow: true,
            ..Self::plain(WARM[i % WARM.len()], 1.8)
        }
    }
}
