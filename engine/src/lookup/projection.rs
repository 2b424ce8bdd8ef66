//! Taking points between a frame's viewport and its parent's, under any CSS transform.

use proto::v1::node_query::Point;
use serde::Deserialize;
use serde_json::json;

use super::Found;
use crate::Error;

type Matrix = [[f64; 3]; 3];

/// How a frame's viewport is drawn in its parent's. Four corners determine that, even with perspective.
#[derive(Clone, Copy)]
pub(crate) struct Projection(Matrix);

impl Projection {
    /// The corners go clockwise from the frame's own top left. `None` if the frame is drawn without an area.
    fn new(width: f64, height: f64, [a, b, c, d]: [Point; 4]) -> Option<Self> {
        let cross = |one: [f64; 2], other: [f64; 2]| one[0] * other[1] - one[1] * other[0];
        let right_side = [b.x - c.x, b.y - c.y];
        let bottom_side = [d.x - c.x, d.y - c.y];
        // This is zero for a parallelogram, which has no perspective.
        let skew = [a.x - b.x + c.x - d.x, a.y - b.y + c.y - d.y];
        let depth_x = cross(skew, bottom_side) / cross(right_side, bottom_side);
        let depth_y = cross(right_side, skew) / cross(right_side, bottom_side);
        let of_unit_square = [
            [b.x - a.x + depth_x * b.x, d.x - a.x + depth_y * d.x, a.x],
            [b.y - a.y + depth_x * b.y, d.y - a.y + depth_y * d.y, a.y],
            [depth_x, depth_y, 1.],
        ];
        let matrix = of_unit_square.map(|[x, y, offset]| [x / width, y / height, offset]);
        let is_sound = matrix.as_flattened().iter().all(|value| value.is_finite());
        is_sound.then_some(Self(matrix))
    }

    /// From the frame's viewport to its parent's.
    pub(crate) fn outward(&self, point: Point) -> Point {
        apply(self.0, point)
    }

    /// From the parent's viewport to the frame's.
    pub(crate) fn inward(&self, point: Point) -> Point {
        // The adjugate is a multiple of the inverse, and `apply` divides any factor out.
        let at = |row: usize, column: usize| self.0[row % 3][column % 3];
        let cofactor = |row: usize, column: usize| {
            at(row + 1, column + 1) * at(row + 2, column + 2) - at(row + 1, column + 2) * at(row + 2, column + 1)
        };
        apply(
            [0, 1, 2].map(|row| [0, 1, 2].map(|column| cofactor(column, row))),
            point,
        )
    }
}

fn apply(matrix: Matrix, point: Point) -> Point {
    let [x, y, depth] = matrix.map(|row| row[0] * point.x + row[1] * point.y + row[2]);
    Point {
        x: x / depth,
        y: y / depth,
    }
}

/// What the page script knows of an element that holds a frame.
#[derive(Deserialize)]
struct FrameBox {
    width: f64,
    height: f64,
    zoom: f64,
    /// The visible corner of the viewport of the element's document.
    origin: Point,
}

/// Measures frames, each inside the one before.
#[derive(Default)]
pub(super) struct Descent {
    /// The frames that have been entered since the local root, from which the browser measures.
    entered: Vec<Projection>,
    /// The CSS zoom of all of those frames together.
    zoom: f64,
    /// The visible corner of the local root's viewport.
    origin: Point,
}

impl Descent {
    /// `None` if the frame that `owner` holds is not drawn.
    pub(super) async fn enter(&mut self, owner: &Found) -> Result<Option<Projection>, Error> {
        let frame = owner.agent.call::<FrameBox>("driver.frameBox", json!([owner.local]));
        let (frame, corners) = tokio::try_join!(frame, owner.agent.content_corners(owner.local))?;
        if owner.agent.is_local_root() {
            *self = Self {
                entered: Vec::new(),
                zoom: 1.,
                origin: frame.origin,
            };
        }
        let in_parent = |[x, y]: [f64; 2]| {
            let in_root = Point {
                x: self.origin.x + x * self.zoom,
                y: self.origin.y + y * self.zoom,
            };
            self.entered.iter().fold(in_root, |point, frame| frame.inward(point))
        };
        let projection = corners.and_then(|corners| Projection::new(frame.width, frame.height, corners.map(in_parent)));
        self.entered.extend(projection);
        self.zoom *= frame.zoom;
        Ok(projection)
    }
}

/// The projection of each frame of a route. `None` if one of them is not drawn.
pub(crate) async fn projections(owners: &[Found]) -> Result<Option<Vec<Projection>>, Error> {
    let mut descent = Descent::default();
    let mut projections = Vec::new();
    for owner in owners {
        let Some(projection) = descent.enter(owner).await? else {
            return Ok(None);
        };
        projections.push(projection);
    }
    Ok(Some(projections))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn is_near(one: Point, other: Point) -> bool {
        (one.x - other.x).hypot(one.y - other.y) < 1e-6
    }

    proptest! {
        #![proptest_config(util::seeded())]

        #[test]
        fn four_corners_give_back_the_transform(
            angle in 0f64..6.3,
            flip in prop::sample::select(vec![-1., 1.]),
            tilt in prop::array::uniform2(-0.001f64..0.001),
            (x, y) in (0f64..300., 0f64..200.),
        ) {
            let (sin, cos) = angle.sin_cos();
            let transform = [[flip * cos, -sin, 40.], [flip * sin, cos, 70.], [tilt[0], tilt[1], 1.]];
            let corners = [(0., 0.), (300., 0.), (300., 200.), (0., 200.)];
            let drawn = corners.map(|(x, y)| apply(transform, Point { x, y }));
            let projection = Projection::new(300., 200., drawn).unwrap();
            let inside = Point { x, y };
            let outside = apply(transform, inside);
            prop_assert!(is_near(projection.outward(inside), outside));
            prop_assert!(is_near(projection.inward(outside), inside));
        }
    }

    #[test]
    fn a_frame_without_an_area_has_no_projection() {
        assert!(Projection::new(300., 200., [Point::default(); 4]).is_none());
    }
}
