//! Makes a plan's links. Every rank takes each step, and a mistake on one is an error on all.

use std::collections::BTreeMap;

use crate::arrays::{Array, LocalArrays};
use crate::error::{ErrorKind, Result};
use crate::geometry::{Census, Flow, HAS, Share, WANTS};
use crate::link::{Channel, Link, OUT, bytes_of};
use crate::routes::{Estimate, Setting, Trial};
use crate::shared::Place;
use crate::team::{Team, node_number};
use crate::transport::{Buffers, Messages, connect_rings};

/// The most that one rank's buffers take. It leaves room for their headers within 64 MiB.
const BUFFER_BYTES: usize = 60 << 20;
/// The smallest parcel. With very many peers, the buffers may then exceed `BUFFER_BYTES` in total.
const LEAST_PARCEL: usize = 4 << 10;
/// An element travels whole, in one message.
const LARGEST_ELEMENT: i64 = 4 << 20;
/// A ring stays in a core's own cache. Messages are larger, since each costs a round trip. Set by `scripts/bench exchange`.
const RING: Buffers = Buffers { count: 4, capacity: 128 << 10 };
const MESSAGES: Buffers = Buffers { count: 4, capacity: 2 << 20 };

/// This rank's shares with each peer, indexed by this rank's side.
type Peers = BTreeMap<usize, [Vec<(usize, Share)>; 2]>;

pub struct Agreement {
    pub arrays: LocalArrays,
    pub links: Vec<Link>,
    /// What this rank wants and has.
    pub own: Vec<(usize, Share)>,
    /// By flow.
    pub trials: [Trial; 2],
}

/// If the arrays `may_move` between the start of a run and its end, the MPI is never given their addresses.
pub fn negotiate(team: &Team, arrays: Result<&[Array]>, may_move: bool) -> Result<Agreement> {
    let read = |arrays| Ok((LocalArrays::new(arrays)?, Setting::from_env()?, node_number()?));
    let (arrays, setting, node_number) = team.agree(arrays.and_then(read))?;
    let summary = summary(&arrays, setting);
    team.agree(compare(&summary, &team.broadcast(0, summary.clone())?))?;
    let (peers, own) = team.agree(find_peers(team, &arrays))?;
    let everyone = team.gather(&[[peers.len(), usize::from(may_move)]])?;
    let allowance = BUFFER_BYTES / everyone.iter().map(|&[peers, _]| peers).fold(1, usize::max);
    let may_move = everyone.iter().any(|&[_, may_move]| may_move == 1);

    let mut rings = BTreeMap::new();
    if setting.allows_shared_memory() && team.0.size > 1 {
        let node = team.node(node_number)?;
        let members = node.gather(&[team.0.rank as usize])?;
        let ring_for = |(index, rank)| Some((index, buffers(&arrays, peers.get(rank)?, RING, allowance)));
        let near: Vec<_> = members.iter().enumerate().filter_map(ring_for).collect();
        for (ring, &(index, buffers)) in connect_rings(&node, &near)?.into_iter().flatten().zip(&near) {
            rings.insert(members[index], (Channel::Ring(ring), buffers));
        }
    }
    let link = |(peer, dealings): (usize, [Vec<(usize, Share)>; 2])| {
        if let Some(ring) = rings.remove(&peer) {
            return Ok(Link::new(peer, dealings, ring, |dealings, flow| {
                Estimate::of_direct(&arrays, dealings, flow)
            }));
        }
        let buffers = buffers(&arrays, &dealings, MESSAGES, allowance / 2);
        let channel = Channel::Messages(Messages::new(team.0, peer, buffers)?);
        Ok(Link::new(peer, dealings, (channel, buffers), |dealings, flow| match may_move {
            true => Estimate::Buffered,
            false => Estimate::of_datatypes(&arrays, dealings, flow, team.0.host.family),
        }))
    };
    let mut links = team.agree(peers.into_iter().map(link).collect::<Result<Vec<_>>>())?;
    // Each rank starts with the rank after it, so that they do not all contact the same rank at once.
    let earlier = links.partition_point(|link| link.peer < team.0.rank as usize);
    links.rotate_left(earlier);
    let [forwards, backwards] =
        [Flow::Forwards, Flow::Backwards].map(|flow| trial(team, &arrays, &mut links, setting, flow));
    Ok(Agreement { arrays, links, own, trials: [forwards?, backwards?] })
}

/// What must be the same on every rank, a line for each fact.
fn summary(arrays: &LocalArrays, setting: Setting) -> String {
    let mut lines = vec![format!("{} array(s)", arrays.0.len()), format!("the route setting {setting:?}")];
    for array in &arrays.0 {
        let [has, wants] = array.sides.each_ref().map(|side| &side.element_name);
        lines.push(format!("{} axes with the periods {:?}", array.periods.len(), array.periods));
        lines.push(if has == wants {
            format!("elements of {has}")
        } else {
            format!("elements of {has} that are wanted as {wants}")
        });
    }
    lines.join("\n")
}

fn compare(ours: &str, first: &str) -> Result<()> {
    let Some((ours, first)) = ours.lines().zip(first.lines()).find(|(ours, first)| ours != first) else {
        return Ok(());
    };
    let kind = if ours.starts_with("elements") { ErrorKind::Elements } else { ErrorKind::Argument };
    Err(kind.because(format!("it has {ours}, where rank 0 has {first}; every rank must give the same")))
}

fn find_peers(team: &Team, arrays: &LocalArrays) -> Result<(Peers, Vec<(usize, Share)>)> {
    let own_axes: Vec<_> =
        arrays.0.iter().flat_map(|array| &array.sides).flat_map(|side| &side.axes).copied().collect();
    let (all_axes, ranks) = (team.gather(&own_axes)?, team.0.size as usize);
    let (mut peers, mut own, mut axes) = (Peers::new(), Vec::new(), &all_axes[..]);
    for (index, array) in arrays.0.iter().enumerate() {
        let census = Census { axes, ranks, pitch: own_axes.len(), periods: &array.periods };
        let shares = census.shares_of(team.0.rank as usize)?;
        axes = &axes[2 * array.periods.len()..];
        match array.sides[HAS].element_size() {
            0 => continue,
            ..=LARGEST_ELEMENT => {}
            _ => {
                return Err(ErrorKind::Limit
                    .because("its elements are larger than 4 MiB, which is the limit; make them an axis"));
            }
        }
        own.extend(shares.own.map(|share| (index, share)));
        for (side, list) in [(HAS, shares.given), (WANTS, shares.taken)] {
            list.into_iter()
                .for_each(|(peer, share)| peers.entry(peer).or_default()[side].push((index, share)));
        }
    }
    Ok((peers, own))
}

/// The buffers for a link: at most `most`, past which they fit the caches badly, and within `allowance` bytes. A parcel
/// must hold any one element, and an offer.
fn buffers(
    arrays: &LocalArrays,
    dealings: &[Vec<(usize, Share)>; 2],
    most: Buffers,
    allowance: usize,
) -> Buffers {
    // No fewer bytes travel backwards than forwards.
    let bytes = dealings.iter().map(|it| bytes_of(arrays, it, Flow::Backwards) as usize).fold(0, usize::max);
    let elements = arrays.0.iter().map(|array| array.sides[HAS].element_size() as usize);
    let least = elements.fold(arrays.0.len() * size_of::<Place>(), usize::max);
    let capacity = bytes.min(most.capacity).min((allowance / 4).max(LEAST_PARCEL)).max(least).max(1);
    // Parcels are at least half full, but for the ends of blocks.
    let count = (2 * (bytes / capacity)).min(most.count).min(allowance / capacity).max(2);
    Buffers { count, capacity }
}

fn trial(
    team: &Team,
    arrays: &LocalArrays,
    links: &mut [Link],
    setting: Setting,
    flow: Flow,
) -> Result<Trial> {
    let estimates = links
        .iter_mut()
        .flat_map(|link| link.open_estimates(arrays, flow))
        .fold(0, |set, it| set | 1 << it as u64);
    let everyone =
        team.gather(&[[estimates, links.iter().map(|link| link.bytes(arrays, flow, OUT)).sum()]])?;
    let has_estimate = |estimate| everyone.iter().any(|&[set, _]| set >> estimate as u64 & 1 == 1);
    Ok(Trial::new(setting, has_estimate, everyone.iter().map(|&[_, bytes]| bytes).fold(0, u64::max)))
}
