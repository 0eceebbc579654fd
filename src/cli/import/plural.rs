//! The plural that kro gives a kind. It names the CRD, so a takeover needs the very same, however odd it is.
//!
//! kro asks the Go library flect, and these tables are what its version 1.0.3 answers.

/// Each ending, and what it becomes.
const ENDINGS: &str = "\
    adieu:adieux agenda:agendas alumna:alumnae alumnus:alumni ano:anos antum:anta apex:apices appendix:appendices \
    atum:ata ay:ays bacillus:bacilli basis:bases brum:bra buffalo:buffaloes bureau:bureaus cactus:cacti ch:ches \
    child:children coccus:cocci codex:codices corpus:corpora crisis:crises criterion:criteria crum:cra ctum:cta \
    curriculum:curriculums differentia:differentiae dula:bulae dum:da dwarf:dwarfs eaf:eaves eau:eaux \
    ellipsis:ellipses elum:ela entum:enta ernum:erna etum:eta eum:ea ey:eys ez:ezzes fabliau:fabliaux fe:ves \
    focus:foci foot:feet formula:formulas ganglion:ganglia genesis:geneses genus:genera gnosis:gnoses gnum:gna \
    goose:geese hedron:hedra helix:helices human:humans iasis:iases ilum:ila imum:ima index:indices io:ios itum:ita \
    ium:ia iz:izzes kinesis:kineses larva:larvae latex:latices lexicon:lexica lf:lves llum:lla lo:los locus:loci \
    lula:bulae man:men mesis:meses minutia:minutiae mitochondrion:mitochondria mouse:mice noumenon:noumena \
    nucleus:nuclei nula:bulae o:oes oaf:oaves oasis:oases octopus:octupuses olum:ola oo:oos opsis:opses otum:ota \
    oum:oa ovum:ova oy:oys person:people phenomenon:phenomena postcava:postcavae potato:potatoes praecava:praecavae \
    pretorium:pretoriums quota:quotas quy:quies radius:radii radix:radices resis:reses rf:rves serum:sera seum:seums \
    sh:shes ss:sses stadium:stadiums stracum:straca syllabus:syllabi taxon:taxa terum:tera testis:testes \
    thesis:theses thief:thieves to:tos tomato:tomatoes tooth:teeth topaz:topazes trix:trices trum:tra tz:tzes \
    ula:ulae ulum:ula us:uses utum:uta uva:uvae uy:uys vedalia:vedalias vertebra:vertebrae vertex:vertices \
    vita:vitae vortex:vortices vula:bulae x:xes y:ies ylum:yla ysis:yses zz:zzes";

const UNCHANGED_ENDINGS: &str = "\
    adieux aircraft alumnae alumni anta ata bacilli beef bison bra bulae bureaus cacti children cocci corpora cra \
    cta curricula da deer differentiae ea eaux ela enta equipment erna eta fabliaux feet fish foci geese genera gna \
    graffiti hedra ia ila ima information ita larvae lexica lla loci men mice minutiae money moose noumena nuclei oa \
    ola ota ova people phenomena police postcavae praecavae radii rice s salmon sera sheep shrimp straca swine \
    syllabi taxa teeth tera tra trout tuna uta uvae vertebrae vitae yla you";

/// These hold only for the whole name.
const WORDS: &str = "\
    adieus:adieus alias:aliases axis:axes dice:dice die:dice eia:eias formulae:formulae lice:lice louse:lice \
    octopi:octopi ox:oxen oxen:oxen ssh:sshs tia:tias ula:ula";

pub fn of(kind: &str) -> String {
    let singular = kind.to_lowercase();
    let pairs = |table: &'static str| table.split(' ').map(|entry| entry.split_once(':').unwrap_or((entry, entry)));
    if let Some((_, plural)) = pairs(WORDS).find(|(word, _)| *word == singular) {
        return plural.into();
    }
    let fitting = pairs(ENDINGS)
        .chain(pairs(UNCHANGED_ENDINGS))
        .filter_map(|(ending, new)| Some((singular.strip_suffix(ending)?, new)));
    let (stem, ending) = fitting.min_by_key(|(stem, _)| stem.len()).unwrap_or((&singular, "s"));
    format!("{stem}{ending}")
}
