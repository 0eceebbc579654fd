//! The graph shows all of a chain, legibly, and turns to what fails.

use crate::page::Page;
use crate::scene::*;

/// For each chain and direction, the edges that leave the frame, as the browser measures them.
const STRAY_EDGES: &str = "import('./layout.js').then(({ arrange }) => CHAINS.flatMap(({ sizes, connections }, chain) =>
    [true, false].flatMap((isSideways) => {
        const { paths, frame } = arrange(sizes, connections, isSideways);
        const picture = document.body.appendChild(document.createElementNS('http://www.w3.org/2000/svg', 'svg'));
        const isOutside = (d) => {
            const path = picture.appendChild(document.createElementNS(picture.namespaceURI, 'path'));
            path.setAttribute('d', d);
            const { x, y, width, height } = path.getBBox();
            return !(width + height > 0 && x >= frame.x && y >= frame.y && x + width <= frame.x + frame.width && y + height <= frame.y + frame.height);
        };
        return paths.length === connections.length ? paths.filter(isOutside).map((d) => `${chain}: ${d}`) : ['an edge is missing'];
    })))";

#[test]
fn every_edge_of_a_random_chain_lies_inside_the_picture() {
    let mut random = fastrand::Rng::with_seed(seed());
    let mut chain = |_| {
        let count = random.usize(2..14);
        let sizes = Vec::from_iter((0..count).map(|_| json!({ "width": 208, "height": 49 + 17 * random.u32(0..6) })));
        let pairs = (0..count).flat_map(|to| (0..to).map(move |from| (from, to)));
        let connections = pairs.filter(|(from, to)| random.u32(0..10) < if from + 1 == *to { 8 } else { 3 });
        json!({ "sizes": sizes, "connections": Value::from_iter(connections.map(|(from, to)| json!({ "from": from, "to": to }))) })
    };
    let s = Scene::new();
    let page = Page::signed_in(&s, &s.user);
    for _ in 0..10 {
        let chains = Value::from_iter((0..20).map(&mut chain));
        assert_eq!(page.evaluate(&STRAY_EDGES.replace("CHAINS", &chains.to_string())), json!([]));
    }
}

#[test]
fn a_long_chain_opens_legibly_and_a_node_that_fails_comes_into_view() {
    let (s, _operator) = Scene::running();
    let resource = |index: usize| {
        let key = if index == 11 { "params.key" } else { "'a'" };
        let body = with(named_config_map(&format!("r{index}"), ""), &format!("data: \"${{{{{key}: 'b'}}}}\""));
        let before = index.saturating_sub(1);
        let more = match index {
            0 => "outputs: {a: self.data.a}".into(),
            1 => "{dependsOn: [r0], inputs: [{name: first, resource: r0}]}".into(),
            _ => format!("dependsOn: [r{before}]"),
        };
        inline(&format!("r{index}"), body, &more)
    };
    s.chain_with(&Vec::from_iter((0..12).map(resource)), "params: [{name: key, default: a}]");
    s.ready(&s.given("key: a"));
    let page = Page::signed_in(&s, &s.user);
    page.resize(1366, 768);
    page.visit(&format!("owners/Workload/{}/workload?resource=r0", s.ns));
    let edges = "['.edge', '.edge.waits'].map(it => document.querySelectorAll(it).length)";
    page.comes_to(edges, json!([11, 10]));
    let scale = page.evaluate("document.querySelector('.graph').getScreenCTM().a").as_f64().unwrap();
    assert!(11.5 * scale >= 10.0, "its text has {} px", 11.5 * scale);

    let is_in_view = "(([frame, node]) => node.top >= frame.top && node.bottom <= frame.bottom && node.left >= frame.left && node.right <= frame.right)(
        ['#chain', '[data-key=node-r11]'].map(it => document.querySelector(it).getBoundingClientRect()))";
    page.comes_to(is_in_view, false);
    s.given("key: a/b");
    page.shows(".node.is-False", "r11");
    page.comes_to(is_in_view, true);

    page.visit(&format!("blueprints/ClusterSupplyChain/{}", s.named("chain")));
    page.shows("[data-key=Params]", "key");
    page.comes_to(edges, json!([11, 10]));
}
