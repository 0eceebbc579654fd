//! Tests of CEL as a whole: its results, its errors, its limits and its secrecy.

use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::object::{MASKED, Secrecy};
use crate::testing::seeded;

/// The public form of the value, where `v.secret` is Secret data and `p` has a schema that says `number`.
fn evaluate(source: &str) -> Result<Option<Value>, CelError> {
    let v = json!({ "n": 2.0, "m": { "b": 1, "a": 2 }, "secret": "a", "nothing": null });
    let p = json!({ "cores": 3 });
    let declared = json!({ "cores": 3.0 });
    let variables = |name: &str| match name {
        "v" => Some(Tracked::new(&v, Secrecy::from_iter([("secret", Secrecy::Values)])).into()),
        "p" => Some(Variable { value: Tracked::public(&p), with_doubles: Some(&declared) }),
        _ => None,
    };
    let (value, secrecy) = Expression::new(source).evaluate(&variables, &mut Budget::default())?.into_parts();
    Ok(value.map(|value| Tracked::new(value, secrecy).public_form()))
}

#[test]
fn each_of_these_holds() {
    let truths = r#"
        1 + 2 * 3 == 7 && -7 / 2 == -3 && -7 % 2 == -1 && 1u + 1u == 2.0 && -9223372036854775808 < 0 && .5e1 == 5
        type(v.n) == int && v.m.map(k, k) == ['a', 'b'] && v['m'].b == 1 && {1: 'a'}[1.0] == 'a' && 'a' in v.m
        (1 / 0 > 0 || true) && !(v.absent && false) && [0, 1].exists(x, 1 / x == 1) && !has(v.absent) && has(v.nothing)
        v.?absent.deeper.orValue(1) == 1 && v.?m.a.optMap(a, a + 1).value() == 3 && [?v.?absent, ?v.?n] == [2]
        {?'a': optional.ofNonZeroValue('')} == {} && optional.none().or(optional.of(1)).hasValue() && [[1][?3]].unwrapOpt() == []
        cel.bind(x, 2, cel.bind(x, x * x, x)) == 4 && [1, 2].map(x, x > 1, x * 2) == [4] && [1, 2].exists_one(x, x > 1)
        v.m.transformList(k, n, k + string(n)) == ['a2', 'b1'] && v.m.transformMapEntry(k, n, {n: k}) == {1: 'b', 2: 'a'}
        ['x'].transformMap(i, s, s + s) == {0: 'xx'} && ['bb', 'a'].sortBy(s, size(s)) == ['a', 'bb'] && {'a-b': 1}.`a-b` == 1
        '\x41\101\u0041\n' == "AAA\n" && r'\n'.size() == 2 && b'\xff' + b'é' == b'\377\303\251' && '''a'b''' == "a'b"
        'añob'.substring(1, 3) == 'ño' && 'añob'.indexOf('o') == 2 && 'abab'.lastIndexOf('ab', 1) == 0 && 'añ'.charAt(1) == 'ñ'
        'a,b,c'.split(',', 2) == ['a', 'b,c'] && 'añb'.split('', 2) == ['a', 'ñb'] && 'aaa'.replace('a', 'b', 2) == 'bba'
        ' Ab '.trim().upperAscii().reverse() == 'BA' && ['a', 'b'].join('-') == 'a-b' && strings.quote('"\n') == r'"\"\n"'
        '%s %d%% %.1f %x %e %s'.format(['a', 1, 0.25, 255, 1500, {'k': [null]}]) == 'a 1% 0.2 ff 1.500000e+03 {k: [null]}'
        'a1b22'.findAll(r'\d+') == ['1', '22'] && 'ab'.find('x') == '' && !'é'.matches(r'^\w$') && matches('ab', 'a' + '.')
        [3, 1, 3].distinct().sort() == [1, 3] && [[1], [2, [3]]].flatten() == [1, 2, [3]] && lists.range(3).slice(1, 3).sum() == 3
        [1, 2].isSorted() && [1, 2].max() == 2 && [1, 2, 1].lastIndexOf(1) == 2 && ![].first().hasValue()
        sets.contains([1, 2], [2.0]) && sets.equivalent([1], [1, 1]) && !sets.intersects([1], [2])
        math.greatest(1, 2.5) == 2.5 && math.least([2, 1]) == 1 && math.round(-1.5) == -2.0 && math.bitShiftRight(-1, 63) == 1
        {'a': 1, 'b': 1}.merge({'b': 2}) == {'a': 1, 'b': 2} && json.decode(json.encode(v.m)) == v.m
        yaml.encode(v.m) == 'a: 2\nb: 1\n' && yaml.decode('a: yes').a && string(base64.decode(base64.encode(b'a'))) == 'a'
        ip('10.0.0.1').family() == 4 && ip('::1').isLoopback() && !isIP('::ffff:1.2.3.4')
        !ip.isCanonical('2001:DB8::1')
        cidr('10.1.2.3/8').containsIP('10.9.9.9') && string(cidr('10.1.2.3/8').masked()) == '10.0.0.0/8'
        !isCIDR('10.0.0.0/33')
        !format.dns1123Label().validate('a-b').hasValue() && format.named('uuid').value().validate('a').hasValue()
        regex.replace('a1b2', r'(\d)', r'<\1>') == 'a<1>b<2>' && regex.replace('aaa', 'a', 'b', 2) == 'bba'
        regex.extract('id=7', r'=(\d)').value() == '7' && regex.extractAll('a1b2', r'\d') == ['1', '2']
        hex.encode(hash.md5('abc')).startsWith('900150983cd24fb0') && hex.encode(hash.fnv64a('a')) == 'af63dc4c8601ec8c'
        random.seededString(10, 'seed') == 'qakd42wvqa' && random.seededInt(-5, 1000, 'seed') == 52
        {'a': {'b': 1, 'c': 2}}.deepMerge({'a': {'c': 3}}) == {'a': {'b': 1, 'c': 3}} && hex.decode('61') == b'a'
        json.encodeEscaped({'k': '<v>', 'a': [1.0, 2.5]}) == r'{"a":[1,2.5],"k":"\u003cv\u003e"}'
        hash.sha256('abc').startsWith('ba7816bf8f01cfea') && int('-1') == -1 && uint(1.9) == 1u && bool('True')
        string(timestamp('9999-12-31T23:59:59.5Z')) == '9999-12-31T23:59:59.5Z' && string(duration('-1m0.5s')) == '-60.5s'
        timestamp('2026-07-01T00:00:00+02:00').getHours('Europe/Oslo') == 0 && timestamp(0).getFullYear('-01:00') == 1969
        timestamp(60) - timestamp(0) == duration('1m') && type(duration('0')) == google.protobuf.Duration
        quantity('0.5') == quantity('500m') && string(quantity('1Gi').add(quantity('512Mi'))) == '1536Mi' && !isQuantity('1KB')
        quantity('2k').sub(1).asInteger() == 1999 && quantity('1Mi').isGreaterThan(quantity('1M')) && !quantity('1m').isInteger()
        url('https://u@[::1]:443/a b?k=1&k=%20').getHost() == '[::1]:443' && url('https://a').getEscapedPath() == ''
        url('/a b?k=1&k=%20').getQuery() == {'k': ['1', ' ']} && !isURL('a/b') && !isURL('https://a:b:c/')
        semver('1.0.0-rc.1').isLessThan(semver('1.0.0')) && semver('v01.2', true).minor() == 2 && !isSemver('v1.0.0')"#;
    for truth in truths.lines().skip(1) {
        assert_eq!(evaluate(truth), Ok(Some(json!(true))), "{truth}");
    }
}

#[test]
fn each_of_these_holds_as_in_kubernetes() {
    let truths = r#"
        'x{y}'.find('{y}') == '{y}' && 'aa{,2}'.find('a{,2}') == 'a{,2}' && 'aaa'.find('a{1,2}') == 'aa' && 'a]'.matches('^a]$')
        '1+1'.matches(r'^\Q1+1\E$') && '(*'.matches(r'^\Q(*') && 'a>b'.find(r'\>b') == '>b' && 'A'.matches(r'^\101$')
        '[~'.find('[[~~]+') == '[~' && ']a'.find('[]a]+') == ']a' && 'a-1'.find(r'[\d-]+') == '-1' && 'é1'.find('[[:^alpha:]]') == 'é'
        'éx'.matches(r'\bx\b') && !'éx'.matches(r'\Bx') && 'aβ'.find(r'\p{^Latin}') == 'β' && 'É'.matches(r'(?i)\pL') && 'a&b'.find(r'[a&&b]+') == 'a&b'
        duration('1s1h') == duration('3601s') && duration('+1.h') == duration('60m') && duration('-.5ms') == duration('-500µs')
        duration('1m1m').getMinutes() == 2 && duration('-0') == duration('0s') && duration('1 hour') == duration('1h')
        base64.decode('YW\r\nI=\n') == b'ab' && base64.decode('YR') == b'a'
        isURL('urn:isbn:1') && url('urn:isbn:1').getEscapedPath() == '' && !isURL('/a%2') && !isURL('https://a b/') && isURL('/a?%zz')
        url('//a:1/b').getPort() == '1' && url('https://a:/').getHost() == 'a:' && url('/a b(c)%2F').getEscapedPath() == '/a%20b%28c%29/'
        url('/a%2Fb(c)').getEscapedPath() == '/a%2Fb(c)' && url('https://[::1]').getHostname() == '::1' && url('/%zz') == url('/%zz')
        v.?nothing.?a.orValue(1) == 1 && !v.nothing[?0].hasValue() && v.?nothing.a.orValue(1) == 1 && !has(v.nothing.a)
        type(p.cores) == double && p.cores / 2.0 == 1.5 && p.cores * 1000.0 == 3000
        p.cores / 2 == 1 && p.cores % 2 == 1 && lists.range(p.cores).size() == 3"#;
    for truth in truths.lines().skip(1) {
        assert_eq!(evaluate(truth), Ok(Some(json!(true))), "{truth}");
    }
}

#[test]
fn all_of_an_owners_expressions_share_one_budget() {
    let owner = OwnerBudget::default();
    let costly = Expression::new("lists.range(1000).all(n, n >= 0)");
    let run = || owner.spend(|budget| costly.holds(&|_| None, budget));
    assert_eq!(run(), Ok(true));
    assert_eq!(owner.step(19_995_000), Ok(()));
    assert!(run().unwrap_err().to_string().contains("budget of 20 million steps for one owner"));
}

#[test]
fn an_error_says_where_and_why_and_quotes_no_value() {
    let cases = [
        ("v.m.c", "column 5 of [v.m.c]: there is no key [c]"),
        ("true &&\n  1 + 'a'", "line 2, column 5 of [  1 + 'a']: [+] does not take (int, string)"),
        ("v.m['hunter' + '2']", "there is no such key or item"),
        ("int('hunter' + '2')", "the value is not an int"),
        ("9223372036854775807 + 1", "out of range"),
        ("1 +", "column 4 of [1 +]: expected a value"),
        ("'a'.uperAscii()", "did you mean [upperAscii]?"),
        ("[1].map(1, 2)", "map has the wrong arguments"),
        ("{1: 1, 1u: 2}", "this key occurs twice"),
        ("[1, 'a'].sort()", "of one type"),
    ];
    for (source, said) in cases {
        let message = evaluate(source).unwrap_err().to_string();
        assert!(message.contains(said) && !message.contains("hunter2"), "{message}");
    }
}

#[test]
fn whatever_would_take_long_or_grow_large_is_over_budget() {
    let doubled = |first: &str, twice: &str| {
        format!("cel.bind(a, {first}, {}a{})", format!("cel.bind(a, {twice}, ").repeat(40), ")".repeat(40))
    };
    let big = "cel.bind(s, lists.range(9999).map(n, 'aaaaaaaaaa').join(), ";
    let cases = [
        "cel.bind(l, lists.range(999), l.all(a, l.all(b, l.all(c, true)))) || true".into(),
        "lists.range(9223372036854775807)".into(),
        "lists.range(20000).distinct()".into(),
        doubled("'a'", "a + a"),
        doubled("[1]", "[a, a]"),
        doubled("1", "[[[[[a]]]]]"),
        format!("{big}s.replace('a', s))"),
        format!("{big}s.split('').join(s))"),
        format!("{big}s.matches('(a{{50}}){{50}}b'))"),
        r"'a'.matches('(?i)' + lists.range(99).map(n, r'[\x{0}-\x{10ffff}]').join())".into(),
        r"lists.range(999).exists(n, 'a'.matches('(' + string(n)) || 'a'.matches(')' + ''))".into(),
        "lists.range(999).exists(n, n.nothing())".into(),
        "cel.bind(l, lists.range(999).map(n, {n: n}), lists.range(99).map(n, l))".into(),
    ];
    for source in cases {
        assert!(matches!(evaluate(&source), Err(CelError { fault: Fault::OverBudget(_), .. })), "{source}");
    }
}

#[test]
fn no_nesting_overflows_the_stack() {
    for (open, close) in [("(", ")"), ("[", "]"), ("1 + ", ""), ("", ".a"), ("true ? 1 : ", ""), ("[1].map(x, ", ")")] {
        let nested = |depth| evaluate(&format!("{}1{}", open.repeat(depth), close.repeat(depth)));
        assert!(nested(2500).unwrap_err().to_string().contains("deeper than the limit"), "{open}{close}");
        assert!(nested(98).is_ok() || close == ".a", "{open}{close}");
    }
}

#[test]
fn exactly_what_depends_on_secret_data_is_secret() {
    let secret =
        ["v.secret.startsWith('a') ? 1 : 2", "size(v.secret)", "{v.secret: 1}", "json.encode(v)", "[v.secret] == []"];
    for source in secret.into_iter().chain([
        "v.?secret.orValue('')",
        "[1].filter(n, v.secret == 'a')",
        "v.m[v.secret]",
        "[?(v.secret == 'b' ? optional.of(1) : optional.none())]",
        "int(v.secret) > 0 || true",
        "[2, 1].sortBy(n, v.secret)",
    ]) {
        assert_eq!(evaluate(source), Ok(Some(MASKED.into())), "{source}");
    }
    let parts = "cel.bind(s, v.secret + '', [1].map(n, {'name': n, 'data': s}.merge({'has': has(v.secret)})))";
    assert_eq!(evaluate(parts), Ok(Some(json!([{ "name": 1, "data": MASKED, "has": true }]))));
}

#[test]
fn references_and_mistakes_are_found_without_values() {
    let expression = Expression::new("a.b.?c.d + l.map(x, x.y + a['e'][k].f) + (has(a.g) ? int : 0)");
    let found: Vec<_> =
        expression.references().iter().map(|it| format!("{} {}", it.names.join("."), it.needed)).collect();
    assert_eq!(found, ["a.b.c.d 2", "l 1", "a.e 2", "k 1", "a.g 1"]);
    assert_eq!(expression.diagnostic(&["a", "l", "k"]), None);
    assert!(expression.diagnostic(&["a", "l"]).unwrap().to_string().contains("no variable [k]: did you mean"));
    assert!(Expression::new("true || json.encod(1)").diagnostic(&[]).unwrap().to_string().contains("[json.encode]"));
}

fn any_source() -> impl Strategy<Value = String> {
    let atoms = "0 -1 64 9223372036854775807 -9223372036854775808 1u 1e308 0.0/0.0 '' 'é%.9e' '1Ei' '-99:99' b'\\xff' null true [] \
                 [1,'a'] v v.m timestamp(253402300799) duration('-1ns') quantity('9e28') optional.none() semver('1.0.0')";
    let atom = prop::sample::select(Vec::from_iter(atoms.split(' ').map(String::from)));
    atom.prop_recursive(2, 8, 3, |inner| {
        let [functions, methods] =
            [false, true].map(|is_method| prop::sample::select(Vec::from_iter(functions::names(is_method))));
        let arguments = prop::collection::vec(inner.clone(), 0..3).prop_map(|all| all.join(", "));
        let sign = prop::sample::select(vec!["+", "-", "*", "/", "%", "<", "==", "in", "||"]);
        prop_oneof![
            (functions, arguments.clone()).prop_map(|(name, all)| format!("{name}({all})")),
            (inner.clone(), methods, arguments).prop_map(|(of, name, all)| format!("({of}).{name}({all})")),
            (inner.clone(), sign, inner.clone()).prop_map(|(left, sign, right)| format!("({left}) {sign} -({right})")),
            (inner.clone(), inner).prop_map(|(of, key)| format!("({of})[{key}]")),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(5000))]

    #[test]
    fn any_call_gives_the_same_twice_and_never_panics(source in any_source()) {
        prop_assert_eq!(evaluate(&source), evaluate(&source));
    }
}
