//! Kubernetes' libraries of IP addresses and CIDRs.

use core::net::IpAddr;

use ipnet::IpNet;

use super::overload::{Overload, either, function, method};
use super::{Call, Fault, Val, not_a};
use crate::language::cel::types::Type::{Bool, Cidr, Int, Ip, Text};

pub const OVERLOADS: &[Overload] = &[
    function("isIP", &[Text], Bool, |call| Ok(Val::Bool(address(call, 0).is_ok()))),
    function("ip", &[Text], Ip, |call| address(call, 0).map(Val::Ip)),
    function("ip.isCanonical", &[Text], Bool, |call| Ok(Val::Bool(address(call, 0)?.to_string() == call.text(0)?))),
    method("family", &[Ip], Int, |call| Ok(Val::Int(if address(call, 0)?.is_ipv4() { 4 } else { 6 }))),
    method("isUnspecified", &[Ip], Bool, |call| Ok(Val::Bool(address(call, 0)?.is_unspecified()))),
    method("isLoopback", &[Ip], Bool, |call| Ok(Val::Bool(address(call, 0)?.is_loopback()))),
    method("isLinkLocalUnicast", &[Ip], Bool, |call| Ok(Val::Bool(is_link_local_unicast(address(call, 0)?)))),
    method("isLinkLocalMulticast", &[Ip], Bool, |call| Ok(Val::Bool(is_link_local_multicast(address(call, 0)?)))),
    method("isGlobalUnicast", &[Ip], Bool, |call| Ok(Val::Bool(is_global_unicast(address(call, 0)?)))),
    function("isCIDR", &[Text], Bool, |call| Ok(Val::Bool(network(call, 0).is_ok()))),
    function("cidr", &[Text], Cidr, |call| network(call, 0).map(Val::Cidr)),
    either("ip", &[Cidr], Ip, |call| Ok(Val::Ip(network(call, 0)?.addr()))),
    method("masked", &[Cidr], Cidr, |call| Ok(Val::Cidr(network(call, 0)?.trunc()))),
    method("prefixLength", &[Cidr], Int, |call| Ok(Val::Int(network(call, 0)?.prefix_len().into()))),
    method("containsIP", &[Cidr, Ip], Bool, contains_address),
    method("containsIP", &[Cidr, Text], Bool, contains_address),
    method("containsCIDR", &[Cidr, Cidr], Bool, contains_network),
    method("containsCIDR", &[Cidr, Text], Bool, contains_network),
];

/// Kubernetes refuses an IPv4 address that is written as an IPv6 one.
fn parse_address(text: &str) -> Option<IpAddr> {
    text.parse().ok().filter(|address: &IpAddr| address.to_canonical() == *address)
}

fn address(call: &Call, index: usize) -> Result<IpAddr, Fault> {
    match call.value(index)? {
        Val::Ip(address) => Ok(*address),
        _ => parse_address(call.text(index)?).ok_or_else(|| not_a("an IP address")),
    }
}

fn network(call: &Call, index: usize) -> Result<IpNet, Fault> {
    let parse = |text: &str| {
        let (address, length) = text.split_once('/')?;
        let bits = length.parse().ok().filter(|bits: &u8| bits.to_string() == length)?;
        IpNet::new(parse_address(address)?, bits).ok()
    };
    match call.value(index)? {
        Val::Cidr(network) => Ok(*network),
        _ => parse(call.text(index)?).ok_or_else(|| not_a("a CIDR")),
    }
}

fn contains_address(call: &mut Call) -> Result<Val, Fault> {
    Ok(Val::Bool(network(call, 0)?.contains(&address(call, 1)?)))
}

fn contains_network(call: &mut Call) -> Result<Val, Fault> {
    Ok(Val::Bool(network(call, 0)?.contains(&network(call, 1)?)))
}

fn is_link_local_unicast(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local(),
    }
}

fn is_link_local_multicast(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(address) => address.octets().starts_with(&[224, 0, 0]),
        IpAddr::V6(address) => address.segments()[0] & 0xff0f == 0xff02,
    }
}

/// A private address counts as global, as it does in Go.
fn is_global_unicast(address: IpAddr) -> bool {
    let is_broadcast = matches!(address, IpAddr::V4(address) if address.is_broadcast());
    !(address.is_unspecified()
        || address.is_loopback()
        || address.is_multicast()
        || is_broadcast
        || is_link_local_unicast(address))
}
