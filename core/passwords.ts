export const HIDDEN_PASSWORD = '***';

/** Each matches what comes before a secret, and the secret. An interpolation in its place is none. */
const PLACES = [
  /(\b[a-z][\w+.-]{0,20}:\/\/[^\s/:@]*:)(?!\$\{)[^\s/]+(?=@)/gi,
  // A web address with a user and no password has a token there.
  /(\bhttps?:\/\/)(?!\$\{)[^\s/:@?#]+(?=@)/gi,
  /([?&](?<=\bhttps?:\/\/\S{1,2000})(?:[\w-]*[_-])?(?:token|key|apikey|secret|password)=)(?!\$\{)[^\s&#'"]+/gi,
];

/** The text, with the password or token of each URL in it hidden. */
export function withoutPasswords(text: string): string {
  return PLACES.reduce((shown, place) => shown.replace(place, `$1${HIDDEN_PASSWORD}`), text);
}
