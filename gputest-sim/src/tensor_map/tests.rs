//! Holds encoding to a round trip, and traversal to a model that takes one byte at a time.

use std::collections::BTreeMap;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use super::*;

/// A tiled map, and coordinates that often put its box over an edge.
fn tiled_copies() -> impl Strategy<Value = (Descriptor, Vec<i32>)> {
    let dimension = (1..12u64, 1..4u32, 1..3u32, -2..12i32);
    let outer = vec(dimension, 0..MAX_RANK);
    let types = select(&DataType::ALL[..]);
    let swizzles = select(&SWIZZLES[..]);
    (types, swizzles, 1..100u64, 1..9u32, -2..6i32, outer).prop_map(
        |(data_type, swizzle, width, chunks, first_chunk, outer)| {
            let per_chunk = 16 / data_type.bytes();
            let chunks = chunks.min(swizzle.span_bytes().unwrap_or(128) / 16);
            let mut map = Descriptor {
                data_type,
                address: 0x7000_0010,
                sizes: vec![width],
                strides: Vec::new(),
                traversal: Traversal::Tiled(Vec::new()),
                element_strides: vec![1],
                interleave: Interleave::None,
                swizzle,
                fills_nan: data_type.is_float() && width % 2 == 0,
            };
            let mut tile = vec![chunks * per_chunk];
            let mut coordinates = vec![first_chunk * per_chunk as i32];
            let mut stride = (width * u64::from(data_type.bytes())).next_multiple_of(16);
            for (size, length, step, coordinate) in outer {
                map.sizes.push(size);
                map.strides.push(stride);
                map.element_strides.push(step);
                tile.push(length);
                coordinates.push(coordinate);
                stride *= size;
            }
            map.traversal = Traversal::Tiled(tile);
            (map, coordinates)
        },
    )
}

fn tile_of(map: &Descriptor) -> &[u32] {
    match &map.traversal {
        Traversal::Tiled(tile) => tile,
        Traversal::Im2col { .. } => unreachable!(),
    }
}

fn load(coordinates: &[i32], shared_address: u32) -> Request<'_> {
    Request {
        coordinates,
        im2col_offsets: None,
        is_im2col: false,
        is_store: false,
        shared_address,
    }
}

/// The global address of each byte of a tile, by its offset in shared memory.
fn byte_by_byte(map: &Descriptor, start: &[i32], base: u32) -> BTreeMap<u32, Option<u64>> {
    let tile = tile_of(map);
    let size = map.data_type.bytes();
    let mut rows = vec![Some(map.address)];
    for dimension in 1..map.rank() {
        let visited = (0..tile[dimension]).step_by(map.element_strides[dimension] as usize);
        let layer = |step: u32| {
            let index = i64::from(start[dimension]) + i64::from(step);
            let is_inside = (0..map.sizes[dimension] as i64).contains(&index);
            let offset = is_inside.then(|| index as u64 * map.strides[dimension - 1]);
            rows.iter().map(move |row| Some((*row)? + offset?))
        };
        rows = visited.flat_map(layer).collect();
    }
    let span = map.swizzle.span_bytes();
    let mut bytes = BTreeMap::new();
    for (index, row) in (0..).zip(rows) {
        for byte in 0..tile[0] * size {
            let plain = base + index * span.unwrap_or(tile[0] * size) + byte;
            let chunk = (plain / 16) ^ (plain / 128 % (span.unwrap_or(16) / 16));
            let column = i64::from(start[0]) * i64::from(size) + i64::from(byte);
            let is_inside = (0..map.sizes[0] as i64 * i64::from(size)).contains(&column);
            let global = row.filter(|_| is_inside).map(|row| row + column as u64);
            bytes.insert(chunk * 16 + plain % 16 - base, global);
        }
    }
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_map_survives_encoding_and_the_clearing_of_bit_21((map, _) in tiled_copies()) {
        let mut bytes = map.encode().unwrap();
        prop_assert_eq!(&bytes[..8], &map.address.to_le_bytes());
        bytes[10] &= !(1 << 5);
        prop_assert_eq!(Descriptor::decode(&bytes), Ok(map));
    }

    #[test]
    fn replacing_each_field_of_zeros_gives_the_encoded_map((map, _) in tiled_copies()) {
        let mut bytes = [0; BYTES];
        let mut set = |name: &str, values: &[u64]| {
            for (ordinal, &value) in (0..).zip(values) {
                replace(&mut bytes, Field::named(name).unwrap(), ordinal, value).unwrap();
            }
        };
        let widened = |values: &[u32]| values.iter().map(|&value| value.into()).collect::<Vec<_>>();
        set("global_address", &[map.address]);
        set("rank", &[map.rank() as u64 - 1]);
        set("box_dim", &widened(tile_of(&map)));
        set("global_dim", &map.sizes);
        set("global_stride", &map.strides);
        set("element_stride", &widened(&map.element_strides));
        set("elemtype", &[map.data_type as u64]);
        set("swizzle_mode", &[map.swizzle as u64]);
        set("fill_mode", &[map.fills_nan.into()]);
        prop_assert_eq!(Ok(bytes), map.encode());
    }

    #[test]
    fn the_pieces_cover_each_byte_of_the_box_once((map, start) in tiled_copies(), line in 0..16u32) {
        let mut bytes = BTreeMap::new();
        for piece in map.pieces(&load(&start, line * 128)).unwrap() {
            prop_assert!(piece.shared_offset % 16 + piece.len <= 16);
            for byte in 0..piece.len {
                let global = piece.global.map(|address| address + u64::from(byte));
                prop_assert_eq!(bytes.insert(piece.shared_offset + byte, global), None);
            }
        }
        prop_assert_eq!(bytes, byte_by_byte(&map, &start, line * 128));
    }

    #[test]
    fn a_store_writes_each_chunk_that_a_load_reads_any_of((map, start) in tiled_copies()) {
        let start: Vec<_> = start.iter().map(|&coordinate| coordinate.max(0)).collect();
        let inside = |request: &Request| {
            let pieces = map.pieces(request).unwrap().into_iter();
            pieces.filter(|piece| piece.global.is_some())
        };
        let read = inside(&load(&start, 0)).map(|piece| Piece { len: 16, ..piece });
        let written = inside(&Request { is_store: true, ..load(&start, 0) });
        prop_assert_eq!(written.collect::<Vec<_>>(), read.collect::<Vec<_>>());
    }

    /// The map is that of a square filter with padding and a stride, over two square images.
    #[test]
    fn im2col_gives_the_input_of_each_output_of_a_convolution(
        side in 3..8i32,
        padding in 0..3i32,
        stride in 1..4i32,
        (filter, tap_x, tap_y) in (1..4i32).prop_flat_map(|side| (Just(side), 0..side, 0..side)),
        skipped in 0..50i32,
    ) {
        let outputs = (side + 2 * padding - filter) / stride + 1;
        let corner_of = |output: i32| {
            let along = |index: i32| index % outputs * stride - padding;
            [along(output), along(output / outputs), output / (outputs * outputs)]
        };
        let input_of = |output: i32| {
            let [x, y, image] = corner_of(output);
            let is_inside = [x + tap_x, y + tap_y].iter().all(|at| (0..side).contains(at));
            let pixel = (image * side + y + tap_y) * side + x + tap_x;
            (is_inside && image < 2).then(|| 16 * pixel as u64)
        };
        let length = side as u64;
        let map = Descriptor {
            data_type: DataType::F32,
            address: 0,
            sizes: vec![4, length, length, 2],
            strides: vec![16, 16 * length, 16 * length * length],
            traversal: Traversal::Im2col {
                lower_corner: vec![-padding; 2],
                upper_corner: vec![padding - (filter - 1); 2],
                channels: 4,
                pixels: 64,
            },
            element_strides: vec![1, stride as u32, stride as u32, 1],
            interleave: Interleave::None,
            swizzle: Swizzle::None,
            fills_nan: false,
        };
        let [x, y, image] = corner_of(skipped);
        let start = [0, x, y, image];
        let request = Request {
            im2col_offsets: Some(&[tap_x as u16, tap_y as u16]),
            is_im2col: true,
            ..load(&start, 0)
        };
        let decoded = Descriptor::decode(&map.encode().unwrap()).unwrap();
        let pieces = decoded.pieces(&request).unwrap();
        let read: Vec<_> = pieces.iter().map(|piece| piece.global).collect();
        prop_assert_eq!(read, (skipped..skipped + 64).map(input_of).collect::<Vec<_>>());
    }

    #[test]
    fn a_damaged_map_is_refused_or_stays_within_shared_memory(
        (map, start) in tiled_copies(),
        damage in vec((0..BYTES, prop_oneof![0..4u8, any::<u8>()]), 1..4),
        is_im2col: bool,
    ) {
        let mut bytes = map.encode().unwrap();
        for (index, byte) in damage {
            bytes[index] = byte;
        }
        let request = Request { is_im2col, ..load(&start, 0) };
        let pieces = Descriptor::decode(&bytes).and_then(|map| map.pieces(&request));
        for piece in pieces.unwrap_or_default() {
            prop_assert!(piece.shared_offset < 1 << 24);
        }
    }
}
