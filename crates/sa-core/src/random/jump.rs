//! Moving xoshiro256 ahead by any number of steps, in about a microsecond.
//!
//! A step is a linear map `T` of the state's 256 bits, and so is a root of its characteristic polynomial
//! `p`. So `Tⁿ = r(T)`, where `r` is the remainder of `xⁿ` by `p`: the state after `n` steps is the
//! exclusive or of those of the next 256 states that `r` has a term for. `rand_xoshiro` has only two fixed jumps.
//!
//! It lets threads share a certified run and keep its numbers.

/// Over the integers modulo 2, of degree below 256. Bit `i` of word `w` is the coefficient of `x^(64w + i)`.
#[derive(Clone, Copy)]
pub(crate) struct Polynomial([u64; 4]);

/// `p`, without its leading term. The Berlekamp–Massey algorithm finds it from any one bit of 512 states.
const CHARACTERISTIC: Polynomial = Polynomial([
    0x9d11_6f2b_b0f0_f001,
    0x0280_002b_cefd_1a5e,
    0x04b4_edcf_2625_9f85,
    0x0003_c03c_3f3e_cb19,
]);

/// The remainder of `x²ⁱ`, by `i`.
static SQUARES: [Polynomial; 256] = {
    let mut squares = [Polynomial::ONE; 256];
    let mut i = 1;
    while i < squares.len() {
        squares[i] = squares[i - 1].times_x().times_x();
        i += 1;
    }
    squares
};

impl Polynomial {
    const ONE: Self = Self([1, 0, 0, 0]);

    /// The remainder of `xⁿ`, for `n` steps.
    pub fn of_jump(steps: u64) -> Self {
        let mut power = Self::ONE;
        for bit in (0..u64::BITS - steps.leading_zeros()).rev() {
            power = power.squared();
            if steps >> bit & 1 == 1 {
                power = power.times_x();
            }
        }
        power
    }

    /// Its coefficients, from that of `x⁰` up.
    #[inline(always)]
    pub fn coefficients(self) -> impl Iterator<Item = u64> {
        (0..256).map(move |i| self.0[i / 64] >> (i % 64) & 1)
    }

    const fn plus(self, other: Self) -> Self {
        let (a, b) = (self.0, other.0);
        Self([a[0] ^ b[0], a[1] ^ b[1], a[2] ^ b[2], a[3] ^ b[3]])
    }

    const fn times_x(self) -> Self {
        let [a, b, c, d] = self.0;
        let shifted = Self([a << 1, b << 1 | a >> 63, c << 1 | b >> 63, d << 1 | c >> 63]);
        if d >> 63 == 1 {
            shifted.plus(CHARACTERISTIC)
        } else {
            shifted
        }
    }

    /// Modulo 2, the square of a sum is the sum of the squares.
    fn squared(self) -> Self {
        let mut square = Self([0; 4]);
        for (mut word, squares) in self.0.into_iter().zip(SQUARES.as_chunks::<64>().0) {
            while word != 0 {
                square = square.plus(squares[word.trailing_zeros() as usize]);
                word &= word - 1;
            }
        }
        square
    }
}
