//! Makes the values that `carto.run/generate` asks for.

const LENGTH: usize = 32;

/// Letters and digits from the system's source of randomness, each as likely as any other.
pub fn generate() -> Result<String, getrandom::Error> {
    let mut password = String::new();
    while password.len() < LENGTH {
        let mut bytes = [0; 256];
        getrandom::fill(&mut bytes)?;
        password.extend(bytes.into_iter().filter(u8::is_ascii_alphanumeric).map(char::from));
    }
    password.truncate(LENGTH);
    Ok(password)
}
