//! The supported curves (FIPS 186, SEC 2, RFC 5639) and their names.

use crate::int::{Int, hex};

/// The constants of a curve y² = x³ + ax + b over F_p, with a generator (gx, gy) of prime order
/// n. On every curve of ECDSA the cofactor is 1. n is below p and as long, except on secp224k1, where it is
/// above p and one bit longer.
pub struct Params {
    pub name: &'static str,
    aliases: &'static [&'static str],
    /// The contents of its DER object identifier.
    pub oid: &'static [u8],
    /// The length of n.
    pub bits: usize,
    pub p: Int,
    pub a: Int,
    pub b: Int,
    pub n: Int,
    pub gx: Int,
    pub gy: Int,
}

/// A supported curve.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Curve {
    P192,
    P224,
    P256,
    P384,
    P521,
    Secp192k1,
    Secp224k1,
    Secp256k1,
    BrainpoolP256r1,
    BrainpoolP384r1,
    /// The curve of Ed25519 in this form (NIST SP 800-186, W-25519). It is none of ECDSA's `ALL`.
    /// Its cofactor is 8, and only points of order n may be multiplied or doubled in rounds.
    W25519,
    /// Small enough to try every nonce.
    #[cfg(any(test, feature = "testing"))]
    Toy,
}

impl Curve {
    pub const ALL: [Self; 10] = [
        Self::P192,
        Self::P224,
        Self::P256,
        Self::P384,
        Self::P521,
        Self::Secp192k1,
        Self::Secp224k1,
        Self::Secp256k1,
        Self::BrainpoolP256r1,
        Self::BrainpoolP384r1,
    ];

    #[inline]
    pub const fn params(self) -> &'static Params {
        match self {
            Self::P192 => &P192,
            Self::P224 => &P224,
            Self::P256 => &P256,
            Self::P384 => &P384,
            Self::P521 => &P521,
            Self::Secp192k1 => &SECP192K1,
            Self::Secp224k1 => &SECP224K1,
            Self::Secp256k1 => &SECP256K1,
            Self::BrainpoolP256r1 => &BRAINPOOL_P256R1,
            Self::BrainpoolP384r1 => &BRAINPOOL_P384R1,
            Self::W25519 => &W25519,
            #[cfg(any(test, feature = "testing"))]
            Self::Toy => &TOY,
        }
    }

    /// Finds a curve by its name or an alias, whatever their case and punctuation.
    pub fn from_name(name: &str) -> Option<Self> {
        fn letters(name: &str) -> impl Iterator<Item = u8> {
            let kept = name.bytes().filter(|byte| !b" -_".contains(byte));
            kept.map(|byte| byte.to_ascii_lowercase())
        }
        fn find(matches: impl Fn(&str) -> bool) -> Option<Curve> {
            let has_alias = |curve: &Curve| curve.params().aliases.iter().any(|it| matches(it));
            let by_name = Curve::ALL.into_iter().find(|curve| matches(curve.name()));
            by_name.or_else(|| Curve::ALL.into_iter().find(has_alias))
        }
        // The exact spelling is much quicker to find.
        find(|known| known == name).or_else(|| find(|known| letters(known).eq(letters(name))))
    }

    pub const fn name(self) -> &'static str {
        self.params().name
    }

    /// The bit length of n.
    #[inline]
    pub const fn bits(self) -> usize {
        self.params().bits
    }

    /// The 64-bit words of p and of n.
    #[inline]
    pub const fn words(self) -> usize {
        self.bits().div_ceil(64)
    }

    /// The length of a coordinate.
    #[inline]
    pub const fn bytes(self) -> usize {
        match self {
            Self::Secp224k1 => 28,
            _ => self.scalar_bytes(),
        }
    }

    /// The length of r or s at fixed width.
    #[inline]
    pub const fn scalar_bytes(self) -> usize {
        self.bits().div_ceil(8)
    }
}

const P192: Params = Params {
    name: "P-192",
    aliases: &["secp192r1", "prime192v1", "nistp192"],
    oid: &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x01],
    bits: 192,
    p: hex("fffffffffffffffffffffffffffffffeffffffffffffffff"),
    a: hex("fffffffffffffffffffffffffffffffefffffffffffffffc"),
    b: hex("64210519e59c80e70fa7e9ab72243049feb8deecc146b9b1"),
    n: hex("ffffffffffffffffffffffff99def836146bc9b1b4d22831"),
    gx: hex("188da80eb03090f67cbf20eb43a18800f4ff0afd82ff1012"),
    gy: hex("7192b95ffc8da78631011ed6b24cdd573f977a11e794811"),
};

const P224: Params = Params {
    name: "P-224",
    aliases: &["secp224r1", "nistp224"],
    oid: &[0x2b, 0x81, 0x04, 0x00, 0x21],
    bits: 224,
    p: hex("ffffffffffffffffffffffffffffffff000000000000000000000001"),
    a: hex("fffffffffffffffffffffffffffffffefffffffffffffffffffffffe"),
    b: hex("b4050a850c04b3abf54132565044b0b7d7bfd8ba270b39432355ffb4"),
    n: hex("ffffffffffffffffffffffffffff16a2e0b8f03e13dd29455c5c2a3d"),
    gx: hex("b70e0cbd6bb4bf7f321390b94a03c1d356c21122343280d6115c1d21"),
    gy: hex("bd376388b5f723fb4c22dfe6cd4375a05a07476444d5819985007e34"),
};

const P256: Params = Params {
    name: "P-256",
    aliases: &["secp256r1", "prime256v1", "nistp256"],
    oid: &[0x2a, 0x86, 0x48, 0xce, 0x3d, 0x03, 0x01, 0x07],
    bits: 256,
    p: hex("ffffffff00000001000000000000000000000000ffffffffffffffffffffffff"),
    a: hex("ffffffff00000001000000000000000000000000fffffffffffffffffffffffc"),
    b: hex("5ac635d8aa3a93e7b3ebbd55769886bc651d06b0cc53b0f63bce3c3e27d2604b"),
    n: hex("ffffffff00000000ffffffffffffffffbce6faada7179e84f3b9cac2fc632551"),
    gx: hex("6b17d1f2e12c4247f8bce6e563a440f277037d812deb33a0f4a13945d898c296"),
    gy: hex("4fe342e2fe1a7f9b8ee7eb4a7c0f9e162bce33576b315ececbb6406837bf51f5"),
};

const P384: Params = Params {
    name: "P-384",
    aliases: &["secp384r1", "nistp384"],
    oid: &[0x2b, 0x81, 0x04, 0x00, 0x22],
    bits: 384,
    p: hex("ffffffffffffffffffffffffffffffff\
            fffffffffffffffffffffffffffffffeffffffff0000000000000000ffffffff"),
    a: hex("ffffffffffffffffffffffffffffffff\
            fffffffffffffffffffffffffffffffeffffffff0000000000000000fffffffc"),
    b: hex("b3312fa7e23ee7e4988e056be3f82d19\
            181d9c6efe8141120314088f5013875ac656398d8a2ed19d2a85c8edd3ec2aef"),
    n: hex("ffffffffffffffffffffffffffffffff\
            ffffffffffffffffc7634d81f4372ddf581a0db248b0a77aecec196accc52973"),
    gx: hex("aa87ca22be8b05378eb1c71ef320ad74\
            6e1d3b628ba79b9859f741e082542a385502f25dbf55296c3a545e3872760ab7"),
    gy: hex("3617de4a96262c6f5d9e98bf9292dc29\
            f8f41dbd289a147ce9da3113b5f0b8c00a60b1ce1d7e819d7a431d7c90ea0e5f"),
};

const P521: Params = Params {
    name: "P-521",
    aliases: &["secp521r1", "nistp521"],
    oid: &[0x2b, 0x81, 0x04, 0x00, 0x23],
    bits: 521,
    p: hex("1ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff\
            ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff"),
    a: hex("1ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff\
            fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffc"),
    b: hex("51953eb9618e1c9a1f929a21a0b68540eea2da725b99b315f3b8b489918ef109e\
            156193951ec7e937b1652c0bd3bb1bf073573df883d2c34f1ef451fd46b503f00"),
    n: hex("1ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff\
            fa51868783bf2f966b7fcc0148f709a5d03bb5c9b8899c47aebb6fb71e91386409"),
    gx: hex("c6858e06b70404e9cd9e3ecb662395b4429c648139053fb521f828af606b4d3db\
            aa14b5e77efe75928fe1dc127a2ffa8de3348b3c1856a429bf97e7e31c2e5bd66"),
    gy: hex("11839296a789a3bc0045c8a5fb42c7d1bd998f54449579b446817afbd17273e66\
            2c97ee72995ef42640c550b9013fad0761353c7086a272c24088be94769fd16650"),
};

const SECP192K1: Params = Params {
    name: "secp192k1",
    aliases: &["k192", "p192k"],
    oid: &[0x2b, 0x81, 0x04, 0x00, 0x1f],
    bits: 192,
    p: hex("fffffffffffffffffffffffffffffffffffffffeffffee37"),
    a: hex("0"),
    b: hex("3"),
    n: hex("fffffffffffffffffffffffe26f2fc170f69466a74defd8d"),
    gx: hex("db4ff10ec057e9ae26b07d0280b7f4341da5d1b1eae06c7d"),
    gy: hex("9b2f2f6d9c5628a7844163d015be86344082aa88d95e2f9d"),
};

const SECP224K1: Params = Params {
    name: "secp224k1",
    aliases: &["k224", "p224k"],
    oid: &[0x2b, 0x81, 0x04, 0x00, 0x20],
    bits: 225,
    p: hex("fffffffffffffffffffffffffffffffffffffffffffffffeffffe56d"),
    a: hex("0"),
    b: hex("5"),
    n: hex("10000000000000000000000000001dce8d2ec6184caf0a971769fb1f7"),
    gx: hex("a1455b334df099df30fc28a169a467e9e47075a90f7e650eb6b7a45c"),
    gy: hex("7e089fed7fba344282cafbd6f7e319f7c0b0bd59e2ca4bdb556d61a5"),
};

const SECP256K1: Params = Params {
    name: "secp256k1",
    aliases: &["k256", "p256k"],
    oid: &[0x2b, 0x81, 0x04, 0x00, 0x0a],
    bits: 256,
    p: hex("fffffffffffffffffffffffffffffffffffffffffffffffffffffffefffffc2f"),
    a: hex("0"),
    b: hex("7"),
    n: hex("fffffffffffffffffffffffffffffffebaaedce6af48a03bbfd25e8cd0364141"),
    gx: hex("79be667ef9dcbbac55a06295ce870b07029bfcdb2dce28d959f2815b16f81798"),
    gy: hex("483ada7726a3c4655da4fbfc0e1108a8fd17b448a68554199c47d08ffb10d4b8"),
};

const BRAINPOOL_P256R1: Params = Params {
    name: "brainpoolP256r1",
    aliases: &["brainpool256r1", "bp256", "bp256r1"],
    oid: &[0x2b, 0x24, 0x03, 0x03, 0x02, 0x08, 0x01, 0x01, 0x07],
    bits: 256,
    p: hex("a9fb57dba1eea9bc3e660a909d838d726e3bf623d52620282013481d1f6e5377"),
    a: hex("7d5a0975fc2c3057eef67530417affe7fb8055c126dc5c6ce94a4b44f330b5d9"),
    b: hex("26dc5c6ce94a4b44f330b5d9bbd77cbf958416295cf7e1ce6bccdc18ff8c07b6"),
    n: hex("a9fb57dba1eea9bc3e660a909d838d718c397aa3b561a6f7901e0e82974856a7"),
    gx: hex("8bd2aeb9cb7e57cb2c4b482ffc81b7afb9de27e1e3bd23c23a4453bd9ace3262"),
    gy: hex("547ef835c3dac4fd97f8461a14611dc9c27745132ded8e545c1d54c72f046997"),
};

const BRAINPOOL_P384R1: Params = Params {
    name: "brainpoolP384r1",
    aliases: &["brainpool384r1", "bp384", "bp384r1"],
    oid: &[0x2b, 0x24, 0x03, 0x03, 0x02, 0x08, 0x01, 0x01, 0x0b],
    bits: 384,
    p: hex("8cb91e82a3386d280f5d6f7e50e641df152f7109ed5456b4\
            12b1da197fb71123acd3a729901d1a71874700133107ec53"),
    a: hex("7bc382c63d8c150c3c72080ace05afa0c2bea28e4fb22787\
            139165efba91f90f8aa5814a503ad4eb04a8c7dd22ce2826"),
    b: hex("4a8c7dd22ce28268b39b55416f0447c2fb77de107dcd2a62\
            e880ea53eeb62d57cb4390295dbc9943ab78696fa504c11"),
    n: hex("8cb91e82a3386d280f5d6f7e50e641df152f7109ed5456b3\
            1f166e6cac0425a7cf3ab6af6b7fc3103b883202e9046565"),
    gx: hex("1d1c64f068cf45ffa2a63a81b7c13f6b8847a3e77ef14fe3\
             db7fcafe0cbd10e8e826e03436d646aaef87b2e247d4af1e"),
    gy: hex("8abe1d7520f9c2a45cb1eb8e95cfd55262b70b29feec5864\
             e19c054ff99129280e4646217791811142820341263c5315"),
};

const W25519: Params = Params {
    name: "W-25519",
    aliases: &[],
    oid: &[],
    bits: 253,
    p: hex("7fffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffed"),
    a: hex("2aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa984914a144"),
    b: hex("7b425ed097b425ed097b425ed097b425ed097b425ed097b4260b5e9c7710c864"),
    n: hex("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed"),
    gx: hex("2aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaad245a"),
    gy: hex("20ae19a1b8a086b4e01edd2c7748d14c923d4d7e6d7c61b229e9c5a27eced3d9"),
};

#[cfg(any(test, feature = "testing"))]
const TOY: Params = Params {
    name: "toy",
    aliases: &[],
    oid: &[],
    bits: 13,
    p: Int::from_u64(8191),
    a: Int::from_u64(8188),
    b: Int::from_u64(309),
    n: Int::from_u64(8167),
    gx: Int::from_u64(4),
    gy: Int::from_u64(19),
};
