//! Where data comes from.

use std::path::Path;

use ndarray::{ArrayBase, IxDyn, ViewRepr};

/// `ArrayViewD<'a, f64>`, spelt out so that an [`Input`] can stand for one with a shorter lifetime.
pub(crate) type View<'a> = ArrayBase<ViewRepr<&'a f64>, IxDyn, f64>;

/// Something to read. Its content tells its format.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Input<'a> {
    /// A file, or a named pipe.
    Path(&'a Path),
    /// Standard input.
    Stdin,
    /// The bytes of a file.
    Bytes {
        /// What messages call it.
        name: &'a str,
        /// Its content, which may be compressed.
        bytes: &'a [u8],
    },
    /// A table in memory, such as a data frame.
    Columns {
        /// What messages call it.
        name: &'a str,
        /// Each column with its heading.
        columns: &'a [(String, Column<'a>)],
    },
    /// Arrays in memory, which are read as those of a NumPy archive are.
    Arrays {
        /// What messages call them.
        name: &'a str,
        /// Each array with its key.
        arrays: &'a [(String, View<'a>)],
    },
}

impl<'a> Input<'a> {
    /// The file at `path`, or standard input if `path` is `-`.
    pub fn from_argument(path: &'a Path) -> Self {
        if path == Path::new("-") {
            Self::Stdin
        } else {
            Self::Path(path)
        }
    }

    /// What messages call it.
    pub fn name(&self) -> &'a Path {
        match *self {
            Self::Path(path) => path,
            Self::Stdin => Path::new("standard input"),
            Self::Bytes { name, .. } | Self::Columns { name, .. } | Self::Arrays { name, .. } => {
                Path::new(name)
            }
        }
    }
}

/// A column of a table in memory.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Column<'a> {
    /// Whole numbers.
    Integers(&'a [i64]),
    /// Numbers. NaN is a missing value.
    Floats(&'a [f64]),
    /// Truth values.
    Booleans(&'a [bool]),
    /// Text, which is read as the cells of a CSV table are. The empty text is a missing value.
    Text(&'a [String]),
    /// Text that repeats, as pandas's `factorize` gives it.
    Categories {
        /// Each row's place in `names`. Any other number is a missing value.
        codes: &'a [i64],
        /// The distinct texts.
        names: &'a [String],
    },
}

impl Column<'_> {
    /// The number of rows.
    pub fn len(&self) -> usize {
        match self {
            Self::Integers(cells) | Self::Categories { codes: cells, .. } => cells.len(),
            Self::Floats(cells) => cells.len(),
            Self::Booleans(cells) => cells.len(),
            Self::Text(cells) => cells.len(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}
